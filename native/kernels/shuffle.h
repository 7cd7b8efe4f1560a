// Builds each lane of the destination from a few windows of the source, with byte shuffles.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

// Each lane of a wide register serves another place.
template <int Windows, int Outputs>
void gather_places(const Pass& pass) {
    using V = Vector<1, kShuffleLanes>;
    const Gather* const gathers = pass.program.gathers;
    pass.for_each_step([gathers](int variant, Byte* dst, const Byte* src, const Offsets* place,
                                 const Offsets* end) SHAPEWISE_INLINE_LAMBDA {
        const Gather& gather = gathers[variant];
        const Byte* windows[Windows];
        Byte* outputs[Outputs];
        V picks[Outputs][Windows];
        SHAPEWISE_UNROLL
        for (int i = 0; i < Windows; ++i) windows[i] = src + gather.windows[i];
        SHAPEWISE_UNROLL
        for (int o = 0; o < Outputs; ++o) {
            outputs[o] = dst + gather.outputs[o];
            SHAPEWISE_UNROLL
            for (int i = 0; i < Windows; ++i) {
                const Lane both[] = {load<Lane>(gather.picks[o][i]),
                                     load<Lane>(gather.picks[o][i])};
                picks[o][i] = join<kShuffleLanes>(both);
            }
        }
        for (; place < end; place += kShuffleLanes) {
            const Offsets at[] = {place[0], place + 1 < end ? place[1] : place[0]};
            V loaded[Windows], picked[Outputs];
            SHAPEWISE_UNROLL
            for (int i = 0; i < Windows; ++i) {
                const Lane both[] = {load<Lane>(windows[i] + at[0].src),
                                     load<Lane>(windows[i] + at[1].src)};
                loaded[i] = join<kShuffleLanes>(both);
            }
            SHAPEWISE_UNROLL
            for (int o = 0; o < Outputs; ++o) {
                picked[o] = V{};
                SHAPEWISE_UNROLL
                for (int i = 0; i < Windows; ++i) picked[o] |= pick(loaded[i], picks[o][i]);
            }
            SHAPEWISE_UNROLL
            for (int lane = 0; lane < kShuffleLanes; ++lane) {
                SHAPEWISE_UNROLL
                for (int o = 0; o < Outputs; ++o)
                    store(outputs[o] + at[lane].dst, lane_of(picked[o], lane));
            }
        }
    });
}

// Steps down from the largest gather to the program's.
template <int Outputs = kMaxOutputs, int Windows = Outputs == 1 ? kMaxWindows : kMaxOutputs>
void shuffle(const Pass& pass) {
    if constexpr (Outputs > 1) {
        if (pass.program.output_count < Outputs) return shuffle<Outputs - 1>(pass);
    }
    if constexpr (Windows > 1) {
        if (pass.program.window_count < Windows) return shuffle<Outputs, Windows - 1>(pass);
    }
    gather_places<Windows, Outputs>(pass);
}

}  // namespace
}  // namespace shapewise
