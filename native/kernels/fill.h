// Writes one item many times over: an innermost axis that is broadcast.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

template <int Width = 8>
void fill(const Pass& pass) {
    if constexpr (Width > 1) {
        if (pass.program.width < Width) return fill<Width / 2>(pass);
    }
    const Program program = pass.program;
    Prefetcher prefetcher(pass.ahead, program.step_count);
    for (const Step* step = program.steps; step != program.steps + program.step_count; ++step) {
        prefetcher.advance();
        const auto lane =
            Vector<Width, 1>{} + load<typename Unsigned<Width>::type>(pass.src + step->at.src);
        Byte* const row = pass.dst + step->at.dst;
        const Index last = step->count - kLane;
        for (Index i = 0; i < last; i += kLane) store(row + i, lane);
        store(row + last, lane);
    }
}

}  // namespace
}  // namespace shapewise
