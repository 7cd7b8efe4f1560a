// Builds each lane of the destination from a few windows of the source, with byte shuffles.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

template <int Windows = kMaxWindows>
void shuffle(const Pass& pass) {
    if constexpr (Windows > 1) {
        if (pass.program.window_count < Windows) return shuffle<Windows - 1>(pass);
    }
    pass.for_each_step([&pass](Step step, Byte* dst, const Byte* src) {
        const Gather& gather = pass.program.gathers[step.variant];
        const Byte* windows[Windows];
        Lane picks[Windows];
        SHAPEWISE_UNROLL
        for (int i = 0; i < Windows; ++i) {
            windows[i] = src + gather.windows[i];
            picks[i] = load<Lane>(gather.picks[i]);
        }
        const Offsets* place = pass.program.places + step.first;
        const Offsets* const end = place + step.count;
        _Pragma("GCC unroll 2") for (; place != end; ++place) {
            Lane lane{};
            SHAPEWISE_UNROLL
            for (int i = 0; i < Windows; ++i) {
                lane |= pick(load<Lane>(windows[i] + place->src), picks[i]);
            }
            store(dst + place->dst, lane);
        }
    });
}

}  // namespace
}  // namespace shapewise
