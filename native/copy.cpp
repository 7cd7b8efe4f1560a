#include "copy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "pool.h"

namespace shapewise {
namespace {

using Clock = std::chrono::steady_clock;

// A thread with less to do than this costs more to wake than it saves.
constexpr Index kBytesPerThread = 256 << 10;

// A part's pages, on both sides, are finished before the next part's are touched. That keeps a
// copy between files larger than memory from reading any page many times.
constexpr Index kPartBytes = 256 << 20;

// This thread's staging buffer, aligned to a cache line; null if there is no memory for it.
Byte* staging_buffer(Index bytes) {
    thread_local std::unique_ptr<Byte[]> buffer;
    thread_local Index capacity = -1;
    if (bytes > capacity) {
        buffer.reset();
        buffer.reset(new (std::nothrow) Byte[bytes + kLine]);
        capacity = buffer ? bytes : -1;
    }
    return buffer.get() + -reinterpret_cast<std::uintptr_t>(buffer.get()) % kLine;
}

Index threads_worth_using(const Axes& axes, const CopyOptions& options) {
    const Index least = options.tuning ? options.tuning->tile_bytes : kBytesPerThread;
    return std::clamp<Index>(volume(axes) / least, 1, options.threads);
}

bool extents_overlap(const Byte* dst, const Byte* src, const Axes& axes) {
    const Extent written = extent(axes, &Axis::dst), read = extent(axes, &Axis::src);
    const Index apart =
        reinterpret_cast<std::uintptr_t>(dst) - reinterpret_cast<std::uintptr_t>(src);
    return apart + written.begin < read.end && read.begin < apart + written.end;
}

}  // namespace

// Each thread has its own range of tiles, and helps with the others' when that is done.
class Copy::PartRun {
  public:
    PartRun(const Part& part, const CopyOptions& options)
        : part_(part),
          isa_(*options.isa),
          plan_(options.tuning ? std::make_shared<const Plan>(part.axes, isa_, *options.tuning)
                               : plan_for(part.axes, isa_)),
          shares_(threads_worth_using(part.axes, options)) {
        const Index count = shares_.size();
        for (Index i = 0; i < count; ++i) {
            shares_[i].next = plan_->tile_count() * i / count;
            shares_[i].end = plan_->tile_count() * (i + 1) / count;
        }
    }

    bool advance(Clock::time_point deadline) {
        if (!staging_buffer(plan_->staging_bytes())) throw std::bad_alloc();
        share_work(int(shares_.size()), [&](int seat) { work(seat, deadline); });
        return std::all_of(shares_.begin(), shares_.end(),
                           [](const Share& share) { return share.next >= share.end; });
    }

  private:
    struct alignas(2 * kLine) Share {
        std::atomic<Index> next;
        Index end;
    };

    std::optional<Tile> claim(std::size_t seat) {
        for (std::size_t i = 0; i < shares_.size(); ++i) {
            Share& share = shares_[(seat + i) % shares_.size()];
            if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
            const Index number = share.next.fetch_add(1, std::memory_order_relaxed);
            if (number < share.end) return plan_->tile(number);
        }
        return std::nullopt;
    }

    void work(int seat, Clock::time_point deadline) {
        Byte* const staging = staging_buffer(plan_->staging_bytes());
        if (!staging) return;
        std::optional<Tile> tile = claim(seat), next;
        bool continues = false;
        for (Index done = 1; tile; tile = next, ++done) {
            const bool out_of_time = done % 4 == 0 && Clock::now() >= deadline;
            next = out_of_time ? std::nullopt : claim(seat);
            const bool continued = next && next->shape == tile->shape &&
                                   next->at.dst == tile->at.dst + tile->shape->run_bytes;
            copy_tile(*tile, next, staging, continues, continued);
            continues = continued;
        }
        if (plan_->tuning().stream) isa_.finish_streaming();
    }

    void copy_tile(Tile tile, std::optional<Tile> next, Byte* staging, bool continues,
                   bool continued) const {
        const TileShape& shape = *tile.shape;
        const Program program = shape.recipe.program();
        const Drain drain{shape.staged() ? staging + kLine : nullptr,
                          shape.pitch,
                          shape.run_starts.data(),
                          Index(shape.run_starts.size()),
                          shape.run_bytes,
                          plan_->tuning().stream,
                          !plan_->tuning().cached,
                          continues,
                          continued};
        Lines ahead{};
        if (next) {
            const std::vector<Index>& lines = next->shape->lines;
            ahead = {part_.src + next->at.src, lines.data(), lines.data() + lines.size()};
        }
        isa_.copy_tile({&program, part_.src + tile.at.src, part_.dst + tile.at.dst, drain, ahead});
    }

    const Part& part_;
    const InstructionSet& isa_;
    const std::shared_ptr<const Plan> plan_;
    std::vector<Share> shares_;
};

Copy::Copy(Byte* dst, const Byte* src, Axes axes, const CopyOptions& options) : options_(options) {
    const auto is_empty = [](const Axis& axis) { return axis.size == 0; };
    const auto stays = [](const Axis& axis) { return axis.size == 1 || axis.src == axis.dst; };
    if (std::any_of(axes.begin(), axes.end(), is_empty)) return;
    if (dst == src && std::all_of(axes.begin(), axes.end(), stays)) return;

    Region region = simplified({{0, 0}, std::move(axes)});
    if (!extents_overlap(dst + region.origin.dst, src + region.origin.src, region.axes)) {
        add_parts(dst, src, std::move(region));
        return;
    }
    Region save = region, restore = region;
    save.origin.dst = restore.origin.src = 0;
    Index bytes = 1;
    for (std::size_t i = 0; i < region.axes.size(); bytes *= region.axes[i++].size) {
        save.axes[i].dst = restore.axes[i].src = bytes;
    }
    spare_.reset(new Byte[bytes]);
    advise_huge_pages(spare_.get(), bytes);
    add_parts(spare_.get(), src, simplified(std::move(save)));
    add_parts(dst, spare_.get(), simplified(std::move(restore)));
}

Copy::~Copy() = default;

void Copy::add_parts(Byte* dst, const Byte* src, Region region) {
    for (Region& part : split_into_parts(std::move(region), kPartBytes)) {
        parts_.push_back({dst + part.origin.dst, src + part.origin.src, std::move(part.axes)});
    }
}

bool Copy::advance(std::chrono::milliseconds slice) {
    const Clock::time_point deadline = Clock::now() + slice;
    for (; finished_ < parts_.size(); ++finished_) {
        if (!running_) running_ = std::make_unique<PartRun>(parts_[finished_], options_);
        if (!running_->advance(deadline)) return false;
        running_.reset();
    }
    return true;
}

void advise_huge_pages([[maybe_unused]] void* address, [[maybe_unused]] Index bytes) {
#if defined(MADV_HUGEPAGE)
    if (bytes < 4 << 20) return;
    const Index skipped = -reinterpret_cast<std::uintptr_t>(address) % sysconf(_SC_PAGESIZE);
    // Only advice: without it the copy is slower, and still right.
    madvise(static_cast<Byte*>(address) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

}  // namespace shapewise
