// Reads the next tile's source into the cache, a few lines at a time, while this tile is moved.
// The runs are too short and too many for the processor's own prefetcher.
#pragma once

#include "kernels/vector.h"

namespace shapewise {
namespace {

class Prefetcher {
  public:
    Prefetcher(const Byte* base, Runs runs)
        : base_(reinterpret_cast<std::uintptr_t>(base)), runs_(runs) {}

    // Spreads `1 / parts` of what is left over the next `calls` calls of advance().
    void pace(Index calls, Index parts) {
        const Index lines = runs_.count * (runs_.bytes / kLine + 1) + (end_ - at_) / kLine;
        burst_ = (lines + calls * parts - 1) / (calls * parts);
    }

    SHAPEWISE_INLINE void advance() {
        std::uintptr_t at = at_;
        for (Index left = burst_; left > 0; --left, at += kLine) {
            if (at == end_) {
                if (runs_.count == 0) break;
                --runs_.count;
                const std::uintptr_t start = base_ + *runs_.starts++;
                at = start & -kLine;
                end_ = (start + runs_.bytes + kLine - 1) & -kLine;
            }
            __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);
        }
        at_ = at;
    }

  private:
    std::uintptr_t base_, at_ = 0, end_ = 0;
    Runs runs_;
    Index burst_ = 0;
};

// A program at work on one tile.
struct Pass {
    const Program& program;
    const Byte* src;
    Byte* dst;
    Prefetcher& prefetcher;

    template <class Body>
    SHAPEWISE_INLINE void for_each_step(Body body) const {
        const Step* const end = program.steps + program.step_count;
        for (const Step* step = program.steps; step != end; ++step) {
            prefetcher.advance();
            body(Step(*step), dst + step->at.dst, src + step->at.src);
        }
    }
};

}  // namespace
}  // namespace shapewise
