// Compiled once per instruction set, which the build names in SHAPEWISE_ISA.
#include "kernels/channels.h"
#include "kernels/drain.h"
#include "kernels/fill.h"
#include "kernels/items.h"
#include "kernels/shuffle.h"
#include "kernels/transpose.h"

#define SHAPEWISE_QUOTE(name) #name
#define SHAPEWISE_NAME_OF(macro) SHAPEWISE_QUOTE(macro)

namespace shapewise {
namespace {

void copy_tile(const TileJob& job) {
    const Program& program = *job.program;
    const Drain& drain = job.drain;
    // A staged tile leaves half of the prefetching to its drain, so memory is read all the time.
    const auto [base, first, end] = job.ahead;
    const Index* const split = drain.staging ? first + (end - first) / 2 : end;

    const Pass pass{
        program, job.src, drain.staging ? drain.staging : job.dst, {base, first, split}};
    switch (program.kernel) {
        case Kernel::items:
            move_items(pass);
            break;
        case Kernel::transpose:
            transpose(pass);
            break;
        case Kernel::shuffle:
            shuffle(pass);
            break;
        case Kernel::fill:
            fill(pass);
            break;
        case Kernel::interleave:
        case Kernel::deinterleave:
        case Kernel::reorder:
            shuffle_channels(pass);
            break;
    }
    if (!drain.staging) return;

    const Prefetcher prefetcher({base, split, end}, drain.count);
    if (drain.stream) {
        drain_streaming(drain, job.dst, prefetcher);
    } else {
        drain_cached(drain, job.dst, prefetcher);
    }
}

}  // namespace

extern const InstructionSet SHAPEWISE_ISA{
    SHAPEWISE_NAME_OF(SHAPEWISE_ISA), kLanes, kShuffles, kStreams, copy_tile, finish_streaming};

}  // namespace shapewise
