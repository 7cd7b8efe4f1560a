// Writes a staged tile out to the destination, one contiguous run after another.
#pragma once

#include "kernels/items.h"
#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

// Moves fewer than kLine bytes.
template <int Piece = kLine / 2>
SHAPEWISE_INLINE void move_short(Byte* to, const Byte* from, Index bytes) {
    if (bytes >= Piece) return move_run<Piece>(to, from, bytes);
    if constexpr (Piece > 1) move_short<Piece / 2>(to, from, bytes);
}

SHAPEWISE_INLINE Index bytes_to_next_line(const Byte* at) {
    return -reinterpret_cast<std::uintptr_t>(at) % kLine;
}

inline void drain_cached(const TileJob& job, Prefetcher& prefetcher) {
    const auto [starts, count, bytes] = job.dst_runs;
    for (Index run = 0; run < count; ++run) {
        prefetcher.advance();
        if (job.next_runs.count > 0 && run + 2 < count) {
            const Byte* const soon = job.dst + starts[run + 2];
            for (Index i = 0; i < bytes; i += kLine) __builtin_prefetch(soon + i, 1);
        }
        move_run<kLine>(job.dst + starts[run], job.staging + run * job.pitch, bytes);
    }
}

// Only whole lines can be streamed. A run's ragged ends take ordinary stores, which have to wait
// for the rest of their line, so those lines are fetched early.
inline void drain_streaming(const TileJob& job, Prefetcher& prefetcher) {
    constexpr Index kRunsAhead = 6;
    const auto [starts, count, bytes] = job.dst_runs;
    const auto continues = [starts = starts, count = count, bytes = bytes](Index run) {
        return run > 0 && run < count && starts[run] == starts[run - 1] + bytes;
    };
    for (Index run = -kRunsAhead; run < count; ++run) {
        if (const Index soon = run + kRunsAhead; soon < count) {
            const Byte* const first = job.dst + starts[soon];
            if (bytes_to_next_line(first) && !continues(soon)) __builtin_prefetch(first, 1);
            if (bytes_to_next_line(first + bytes) && !continues(soon + 1)) {
                __builtin_prefetch(first + bytes - 1, 1);
            }
        }
        if (run < 0) continue;
        prefetcher.advance();

        Byte* const to = job.dst + starts[run];
        Byte* const from = job.staging + run * job.pitch;
        Index done = bytes_to_next_line(to), end = bytes;
        if (!continues(run)) move_short(to, from, done);
        if (continues(run + 1)) {
            // Finish the last line with the next run's first bytes, in the spare line of staging.
            move<kLine>(from + bytes, from + job.pitch);
            end += bytes_to_next_line(to + bytes);
        }
        for (; done + kLine <= end; done += kLine) stream_line(to + done, from + done);
        move_short(to + done, from + done, end - done);
    }
}

}  // namespace
}  // namespace shapewise
