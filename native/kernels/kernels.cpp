// Compiled once per instruction set, which the build names in SHAPEWISE_ISA.
#include "kernels/drain.h"
#include "kernels/items.h"
#include "kernels/shuffle.h"
#include "kernels/transpose.h"

#define SHAPEWISE_QUOTE(name) #name
#define SHAPEWISE_NAME_OF(macro) SHAPEWISE_QUOTE(macro)

namespace shapewise {
namespace {

void copy_tile(const TileJob& job) {
    const Program& program = *job.program;
    Prefetcher prefetcher(job.next_src, job.next_runs);
    prefetcher.pace(program.step_count, job.staging ? 2 : 1);

    const Pass pass{program, job.src, job.staging ? job.staging : job.dst, prefetcher};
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
    }
    if (!job.staging) return;

    prefetcher.pace(job.dst_runs.count, 1);
    if (job.stream) {
        drain_streaming(job, prefetcher);
    } else {
        drain_cached(job, prefetcher);
    }
}

}  // namespace

extern const InstructionSet SHAPEWISE_ISA{
    SHAPEWISE_NAME_OF(SHAPEWISE_ISA), kLanes, kShuffles, kStreams, copy_tile, finish_streaming};

}  // namespace shapewise
