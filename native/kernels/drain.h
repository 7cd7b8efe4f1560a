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

SHAPEWISE_INLINE Index past_line(const Byte* at) {
    return reinterpret_cast<std::uintptr_t>(at) % kLine;
}

inline void drain_cached(const Drain drain, Byte* dst, Prefetcher prefetcher) {
    for (Index run = 0; run < drain.count; ++run) {
        prefetcher.advance();
        if (drain.prefetch && run + 2 < drain.count) {
            const Byte* const soon = dst + drain.starts[run + 2];
            for (Index i = 0; i < drain.bytes; i += kLine) __builtin_prefetch(soon + i, 1);
        }
        move_run<kLine>(dst + drain.starts[run], drain.staging + run * drain.pitch, drain.bytes);
    }
}

// Only whole lines can be streamed. Where another run adjoins, in this tile or the next, a run
// hands its unfinished line over, through the spare line before that run in the buffer. Other
// ragged ends take ordinary stores, which have to wait for the rest of their line, so it is fetched
// early.
inline void drain_streaming(const Drain drain, Byte* dst, Prefetcher prefetcher) {
    constexpr Index kRunsAhead = 6;
    const Index bytes = drain.bytes;
    const auto joins_previous = [&](Index run) {
        return run > 0 && run < drain.count && drain.starts[run] == drain.starts[run - 1] + bytes;
    };
    const auto has_head = [&](Index run) { return !drain.continues && !joins_previous(run); };
    const auto has_tail = [&](Index run) { return !drain.continued && !joins_previous(run + 1); };

    for (Index run = -kRunsAhead; run < drain.count; ++run) {
        if (const Index soon = run + kRunsAhead; soon < drain.count) {
            const Byte* const first = dst + drain.starts[soon];
            if (has_head(soon) && past_line(first)) __builtin_prefetch(first, 1);
            if (has_tail(soon) && past_line(first + bytes)) __builtin_prefetch(first + bytes, 1);
        }
        if (run < 0) continue;
        prefetcher.advance();

        Byte* const to = dst + drain.starts[run];
        Byte* const from = drain.staging + run * drain.pitch;
        if (joins_previous(run + 1)) move<kLine>(from + drain.pitch - kLine, from + bytes - kLine);
        Index done = -past_line(to);
        if (done < 0 && has_head(run)) move_short(to, from, done += kLine);
        for (; done + kLine <= bytes; done += kLine) stream_line(to + done, from + done);
        if (has_tail(run)) move_short(to + done, from + done, bytes - done);
        if (drain.continued) move<kLine>(from - kLine, from + bytes - kLine);
    }
}

}  // namespace
}  // namespace shapewise
