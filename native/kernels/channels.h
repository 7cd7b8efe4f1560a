// The shuffle for long rows of 2, 3 or 4 channels: interleaving, de-interleaving and reordering
// them. Its strides are known when it is compiled, which lets it load and store whole registers.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/shuffle.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

// A packed side has the channels next to each other; otherwise each has its own plane.
template <int Channels, bool PackedSource, bool PackedDestination>
void shuffle_rows(const Pass& pass) {
    const Program program = pass.program;
    const Picker<Channels, Channels> picker(*program.gathers);
    Prefetcher prefetcher(pass.ahead, program.step_count);

    for (const Step* step = program.steps; step != program.steps + program.step_count; ++step) {
        prefetcher.advance();
        const Byte* windows[Channels];
        Byte* outputs[Channels];
        picker.locate(pass.src + step->at.src, windows, pass.dst + step->at.dst, outputs);

        const auto shuffle_at = [&](Index i) SHAPEWISE_INLINE_LAMBDA {
            Shuffled loaded[Channels], picked[Channels];
            SHAPEWISE_UNROLL
            for (int c = 0; c < Channels; ++c) {
                const Byte* const packed = windows[0] + i * Channels + c * kLane;
                loaded[c] = PackedSource ? load_lanes(packed, packed + Channels * kLane)
                                         : load<Shuffled>(windows[c] + i);
            }
            picker.pick_all(loaded, picked);
            SHAPEWISE_UNROLL
            for (int c = 0; c < Channels; ++c) {
                if constexpr (PackedDestination) {
                    // In memory, every output's first lane comes before any second lane.
                    Lane lanes[kShuffleLanes];
                    SHAPEWISE_UNROLL
                    for (int k = c * kShuffleLanes; k < (c + 1) * kShuffleLanes; ++k) {
                        lanes[k % kShuffleLanes] = lane_of(picked[k % Channels], k / Channels);
                    }
                    store(outputs[0] + i * Channels + c * sizeof(Shuffled),
                          join<kShuffleLanes>(lanes));
                } else {
                    store(outputs[c] + i, picked[c]);
                }
            }
        };
        const Index last = step->count - sizeof(Shuffled);
        for (Index i = 0; i < last; i += sizeof(Shuffled)) shuffle_at(i);
        shuffle_at(last);
    }
}

template <int Channels = kMaxOutputs>
void shuffle_channels(const Pass& pass) {
    if constexpr (Channels > 2) {
        if (pass.program.output_count < Channels) return shuffle_channels<Channels - 1>(pass);
    }
    if (pass.program.kernel == Kernel::interleave) return shuffle_rows<Channels, false, true>(pass);
    if (pass.program.kernel == Kernel::deinterleave)
        return shuffle_rows<Channels, true, false>(pass);
    shuffle_rows<Channels, true, true>(pass);
}

}  // namespace
}  // namespace shapewise
