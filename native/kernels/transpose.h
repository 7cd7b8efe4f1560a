// Turns `Height` rows of `Breadth` items into columns, in registers. Each lane of a wide register
// holds other rows, so no shuffle has to cross lanes.
#pragma once

#include "kernels/items.h"
#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

template <int Width, int Height, int Breadth>
SHAPEWISE_INLINE void turn(Byte* dst, const Index* columns, const Byte* const* rows, Index along) {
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
            parts[lane] = load_start<Breadth * Width>(rows[lane * count + i] + along);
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

    asm("" : "+r"(dst));  // keeps it a base register: otherwise each store gets an addition
    SHAPEWISE_UNROLL
    for (int column = 0; column < Breadth; ++column) {
        if constexpr (count == per_lane) {
            store(dst + columns[column], registers[column]);
        } else {
            constexpr int sharing = per_lane / count;
            store_piece<Height * Width>(dst + columns[column], Lane(registers[column / sharing]),
                                        column % sharing);
        }
    }
}

template <int Width, int Height, int Breadth>
void transpose_strips(const Pass& pass) {
    const Program program = pass.program;
    // Prefetches go out between blocks: a burst for a whole strip would stall the shuffles.
    constexpr Index blocks_per_prefetch = 512 / (Width * Height * Breadth);
    Index prefetches = 0;
    for (Index i = 0; i < program.step_count; ++i) {
        prefetches += (program.steps[i].count + blocks_per_prefetch - 1) / blocks_per_prefetch;
    }
    Prefetcher prefetcher(pass.ahead, prefetches);
    alignas(kLine) Byte staged_rows[Height][kMaxStripBytes];

    for (Index i = 0; i < program.step_count; ++i) {
        const Step step = program.steps[i];
        const Block* const blocks = program.blocks + step.first;
        const Index start = blocks[0].at.src;
        const Byte* rows[Height];
        SHAPEWISE_UNROLL
        for (int row = 0; row < Height; ++row)
            rows[row] = pass.src + (step.at.src + start + program.rows[step.variant + row]);

        const Index row_bytes = blocks[step.count - 1].at.src + Breadth * Width - start;
        if (program.stage_rows && row_bytes >= kLine) {
            for (int row = 0; row < Height; ++row) {
                move_run<kLine>(staged_rows[row],
                                pass.src + (step.at.src + start + program.rows[step.variant + row]),
                                row_bytes);
            }
            SHAPEWISE_UNROLL
            for (int row = 0; row < Height; ++row) rows[row] = staged_rows[row];
        }

        Byte* const dst = pass.dst + step.at.dst;
        for (Index j = 0; j < step.count; ++j) {
            if (j % blocks_per_prefetch == 0) prefetcher.advance();
            const Block block = blocks[j];
            turn<Width, Height, Breadth>(dst + block.at.dst, program.columns + block.first_column,
                                         rows, block.at.src - start);
        }
    }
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
