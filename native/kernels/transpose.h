// Turns `Height` rows of `Breadth` items into columns, in registers. Each lane of a wide register
// holds other rows, so no shuffle has to cross lanes.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

template <int Width, int Height, int Breadth>
SHAPEWISE_INLINE void turn(Byte* dst, const Index* columns, const Byte* src, const Index* rows) {
    constexpr int per_lane = kLane / Width;
    constexpr int count = Height < per_lane ? Height : per_lane;
    constexpr int lanes = Height / count;
    using V = Vector<Width, lanes>;

    V registers[count];
    SHAPEWISE_UNROLL
    for (int i = 0; i < count; ++i) {
        Lane parts[lanes];
        SHAPEWISE_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
            parts[lane] = load_start<Breadth * Width>(src + rows[lane * count + i]);
        }
        registers[i] = V(join<lanes>(parts));
    }

    // log2(count) rounds of zips leave the columns one after another in the registers.
    SHAPEWISE_UNROLL
    for (int round = 0; round < __builtin_ctz(count); ++round) {
        V zipped[count];
        SHAPEWISE_UNROLL
        for (int i = 0; i < count / 2; ++i) {
            zipped[2 * i] = zip<0>(registers[i], registers[i + count / 2]);
            zipped[2 * i + 1] = zip<1>(registers[i], registers[i + count / 2]);
        }
        SHAPEWISE_UNROLL
        for (int i = 0; i < count; ++i) registers[i] = zipped[i];
    }

    SHAPEWISE_UNROLL
    for (int column = 0; column < Breadth; ++column) {
        if constexpr (count == per_lane) {
            store(dst + columns[column], registers[column]);
        } else {
            constexpr int sharing = per_lane / count;
            const auto pieces = Vector<Height * Width, 1>(registers[column / sharing]);
            store(dst + columns[column], pieces[column % sharing]);
        }
    }
}

template <int Width, int Height, int Breadth>
void transpose_strips(const Pass& pass) {
    pass.for_each_step([&pass](Step step, Byte* dst, const Byte* src) {
        const Index* const rows = pass.program.rows + step.variant;
        const Index* const columns = pass.program.columns + step.first;
        const Index last = step.count - Breadth;
        for (Index next = 0; next < step.count; next += Breadth) {
            const Index column = next < last ? next : last;
            turn<Width, Height, Breadth>(dst, columns + column, src + column * Width, rows);
        }
    });
}

constexpr int tallest(int width) {
    return kLanes * kLane / width < kMaxHeight ? kLanes * kLane / width : kMaxHeight;
}

// Steps down from the largest block to the program's.
template <int Width, int Height = tallest(Width), int Breadth = kLane / Width>
void transpose_blocks(const Pass& pass) {
    constexpr int least = Width == 1 ? 4 : 2;
    if constexpr (Height > least) {
        if (pass.program.height < Height) return transpose_blocks<Width, Height / 2, Breadth>(pass);
    }
    if constexpr (Breadth > least) {
        if (pass.program.breadth < Breadth) {
            return transpose_blocks<Width, Height, Breadth / 2>(pass);
        }
    }
    transpose_strips<Width, Height, Breadth>(pass);
}

template <int Width = 8>
void transpose(const Pass& pass) {
    if constexpr (Width > 1) {
        if (pass.program.width < Width) return transpose<Width / 2>(pass);
    }
    transpose_blocks<Width>(pass);
}

}  // namespace
}  // namespace shapewise
