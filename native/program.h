// What the planner hands to the kernels: flat tables of byte offsets.
//
// The kernels are compiled once per instruction set, so this header holds plain data only. An
// inline function here could be linked from the AVX-512 build and then run on any processor.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shapewise {

using Index = std::int64_t;
using Byte = unsigned char;

constexpr Index kLine = 64;     // bytes in a cache line
constexpr Index kLane = 16;     // bytes that every instruction set can shuffle freely
constexpr int kMaxWindows = 8;  // source lanes that a shuffle may read for one destination lane
constexpr int kMaxHeight = 32;  // source rows that a transpose may read side by side

struct Offsets {
    Index src, dst;
};

// A kilobyte or two of a tile's work. Between steps the next tile is prefetched.
struct Step {
    Offsets at;
    std::int32_t first, count;  // a range of `places`, or for a transpose of `columns`
    std::int32_t variant;       // the first of `rows` for a transpose, the gather for a shuffle
};

// One lane of the destination, picked byte by byte from a few lane-sized windows of the source.
struct Gather {
    Index windows[kMaxWindows];
    Byte picks[kMaxWindows][kLane];  // a position in the window, or kNoPick
};
constexpr Byte kNoPick = 0x80;

enum class Kernel { items, transpose, shuffle };

struct Program {
    Kernel kernel;
    Index width;  // bytes in an item, or in a run of items that stays together
    const Step* steps;
    Index step_count;

    const Offsets* places;  // items and shuffle

    int height, breadth;   // transpose: the rows and columns that are turned in registers
    const Index* rows;     // where each row starts in the source
    const Index* columns;  // where each column starts in the destination

    int window_count;  // shuffle
    const Gather* gathers;
};

// The stretches of memory that one side of a tile covers, all of one length.
struct Runs {
    const Index* starts;
    Index count, bytes;
};

struct TileJob {
    const Program* program;
    const Byte* src;
    Byte* dst;

    Byte* staging;  // null when the program writes straight to `dst`
    Index pitch;    // from one destination run to the next in `staging`
    Runs dst_runs;
    bool stream;  // bypass the cache when writing

    const Byte* next_src;
    Runs next_runs;  // none when nothing is to be prefetched
};

struct InstructionSet {
    const char* name;
    int lanes;      // in one vector register
    bool shuffles;  // has a byte shuffle with a run-time mask
    bool streams;   // has stores that bypass the cache
    void (*copy_tile)(const TileJob&);
    void (*finish_streaming)();
};

}  // namespace shapewise
