// Reads the next tile's source into the cache, a few lines at a time, while this tile is moved.
// The runs are too short and too many for the processor's own prefetcher.
#pragma once

#include "kernels/vector.h"

namespace shapewise {
namespace {

class Prefetcher {
  public:
    // Spreads the lines evenly over `calls` calls of advance().
    Prefetcher(Lines lines, Index calls)
        : lines_(lines), burst_((lines.end - lines.begin + calls - 1) / calls) {}

    SHAPEWISE_INLINE void advance() {
        const Index* const stop =
            lines_.end - lines_.begin > burst_ ? lines_.begin + burst_ : lines_.end;
        for (; lines_.begin != stop; ++lines_.begin)
            __builtin_prefetch(lines_.base + *lines_.begin, 0, 2);
    }

  private:
    Lines lines_;
    Index burst_;
};

// A program at work on one tile.
struct Pass {
    const Program& program;
    const Byte* src;
    Byte* dst;
    Lines ahead;

    // Calls body(variant, dst, src, first place, end of places) for each step.
    template <class Body>
    SHAPEWISE_INLINE void for_each_step(Body body) const {
        Prefetcher prefetcher(ahead, program.step_count);
        for (Index i = 0; i < program.step_count; ++i) {
            prefetcher.advance();
            const Step step = program.steps[i];
            const Offsets* const places = program.places + step.first;
            body(step.variant, dst + step.at.dst, src + step.at.src, places, places + step.count);
        }
    }
};

}  // namespace
}  // namespace shapewise
