// The strided copy.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "plan/plan.h"

namespace shapewise {

struct CopyOptions {
    const InstructionSet* isa;
    int threads;
    std::optional<Tuning> tuning;  // chosen from the size, unless a test sets it
};

// A copy that runs in slices of time, so that its caller can answer signals in between.
//
// The source may overlap the destination. The destination must not overlap itself, and each must
// lie in one allocation: the source is also read between its items. Throws std::bad_alloc.
class Copy {
  public:
    Copy(Byte* dst, const Byte* src, Axes axes, const CopyOptions& options);
    ~Copy();

    // Works for about `slice`, and returns whether the copy is complete.
    bool advance(std::chrono::milliseconds slice);

  private:
    struct Part {
        Byte* dst;
        const Byte* src;
        Axes axes;
    };
    class PartRun;

    void add_parts(Byte* dst, const Byte* src, Region region);

    CopyOptions options_;
    std::unique_ptr<Byte[]> spare_;  // holds the source when the destination overlaps it
    std::vector<Part> parts_;
    std::size_t finished_ = 0;
    std::unique_ptr<PartRun> running_;
};

// Asks for huge pages behind fresh memory: faulting in small ones takes longer than the copy.
void advise_huge_pages(void* address, Index bytes);

}  // namespace shapewise
