#include "plan/plan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace shapewise {
namespace {

constexpr Index kKiB = 1024, kMiB = 1024 * kKiB;

// The runs that a tile covers on one side: `bytes` from `begin`, at each position of `outer`.
struct Coverage {
    Index begin = 0, bytes = 1;
    Axes outer;
};

// Gaps of up to `gap` bytes count as part of a run.
Coverage coverage(const Axes& tile, Side side, Index gap) {
    Coverage covered;
    for (const std::size_t i : fastest_first(tile, side)) {
        const Index stride = tile[i].*side, steps = tile[i].size - 1;
        if (std::abs(stride) <= covered.bytes + gap) {
            covered.begin += std::min<Index>(0, steps * stride);
            covered.bytes += steps * std::abs(stride);
        } else if (steps > 0) {
            covered.outer.push_back(tile[i]);
        }
    }
    return covered;
}

// The cache that a tile takes up, on the side where it takes more.
Index footprint(const Axes& tile) {
    Index most = volume(tile);
    for (const Side side : {&Axis::src, &Axis::dst}) {
        const Coverage covered = coverage(tile, side, kLine);
        most = std::max(most, volume(covered.outer) * std::max(covered.bytes, kLine));
    }
    return most;
}

// Grows `tile` along the axes in `order` until they hold `run` bytes.
void reach(Axes& tile, const Axes& axes, const std::vector<std::size_t>& order, Index run) {
    Index held = 1;
    for (const std::size_t i : order) {
        if (held >= run) return;
        // Cut into nearly equal pieces, of whole cache lines if that is cheap, to avoid thin edges.
        const Index size = axes[i].size;
        Index piece = divide_up(size, std::max<Index>(1, size / divide_up(run, held)));
        const Index whole_lines = kLine / std::gcd(held, kLine);
        if (piece > 2 * whole_lines) piece = std::min(size, round_up(piece, whole_lines));
        tile[i].size = std::max(tile[i].size, piece);
        held *= piece;
    }
}

// The tile with the longest runs on both sides that fits. At most two of its axes are cut.
Axes choose_tile(const Axes& axes, Index limit) {
    // Past this, longer runs gain nothing and their tables crowd the cache.
    const Index long_run = 2048 * std::min(axes[0].size, kLane), small_tile = 16 * kKiB;
    if (volume(axes) <= std::min(limit, small_tile)) return axes;
    const auto src_order = fastest_first(axes, &Axis::src);
    const auto dst_order = fastest_first(axes, &Axis::dst);
    Axes tile = axes;
    for (Index run = std::min(limit, std::max(long_run, small_tile));; run = run * 7 / 8) {
        for (Axis& axis : tile) axis.size = 1;
        reach(tile, axes, src_order, run);
        reach(tile, axes, dst_order, run);
        const Index room = run <= long_run ? limit : std::min(limit, small_tile);
        if (run <= 1 || (volume(tile) <= room && footprint(tile) <= room)) return tile;
    }
}

// Points the destination strides of `tile` into a staging buffer, and records how that is written
// out. Does nothing where the destination's runs are too short to gain from it.
void stage(Axes& tile, TileShape& shape) {
    Index run = 1;
    auto outer = tile.begin();
    // A run ends early where it would leave a stride that aliases in the cache.
    while (outer != tile.end() && outer->dst == run && (run % 512 != 0 || outer->src == run)) {
        run *= (outer++)->size;
    }
    if (run < 2 * kLine) return;

    shape.dst_runs = {enumerate(Axes(outer, tile.end()), &Axis::dst), run};
    // An odd number of lines spreads the runs over all cache sets. One line is spare: see drain.h.
    shape.pitch = ((divide_up(run, kLine) + 1) | 1) * kLine;
    for (Index stride = shape.pitch; outer != tile.end(); stride *= (outer++)->size) {
        outer->dst = stride;
    }
}

TileShape plan_shape(const Axes& axes, const InstructionSet& isa, const Tuning& tuning) {
    Axes tile = simplified({{0, 0}, axes}).axes;
    TileShape shape;
    if (tuning.prefetch) {
        const Coverage read = coverage(tile, &Axis::src, kLine);
        shape.src_runs = {enumerate(read.outer, &Axis::src, read.begin), read.bytes};
    }
    shape.recipe = cheapest_offer(tile, isa).build();
    const bool in_order =
        shape.recipe.kernel != Kernel::transpose && coverage(tile, &Axis::dst, 0).bytes >= 2048;
    if (tuning.stage && (!in_order || (tuning.stream))) {
        stage(tile, shape);
        shape.recipe = cheapest_offer(tile, isa).build();
    }
    return shape;
}

}  // namespace

Tuning tuning_for(Index bytes, const InstructionSet& isa) {
    Tuning tuning;
    tuning.tile_bytes = (bytes < 4 * kMiB ? 32 : 160) * kKiB;
    tuning.stage = bytes > 32 * kKiB;
    tuning.stream = isa.streams && bytes >= 10 * kMiB;
    tuning.prefetch = bytes >= 2 * kMiB;
    return tuning;
}

Plan::Plan(const Axes& axes, const InstructionSet& isa, const Tuning& tuning) {
    std::vector<Axes> tiles{choose_tile(axes, tuning.tile_bytes)};
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const Index piece = tiles[0][i].size, edge = axes[i].size % piece;
        const Index count = divide_up(axes[i].size, piece);
        if (count == 1) continue;
        const std::size_t edge_bit = edge == 0 ? 0 : tiles.size();
        for (std::size_t shape = 0; shape < edge_bit; ++shape) {
            tiles.push_back(tiles[shape]);
            tiles.back()[i].size = edge;
        }
        grid_.push_back({{count, piece * axes[i].src, piece * axes[i].dst}, edge_bit});
        tile_count_ *= count;
    }
    for (const Axes& tile : tiles) {
        const TileShape& shape = shapes_.emplace_back(plan_shape(tile, isa, tuning));
        staging_bytes_ = std::max(staging_bytes_, shape.pitch * shape.dst_runs.runs().count);
    }
}

Tile Plan::tile(Index number) const {
    Offsets at{0, 0};
    std::size_t shape = 0;
    for (const auto& [tiles, edge_bit] : grid_) {
        const Index position = number % tiles.size;
        number /= tiles.size;
        at.src += position * tiles.src;
        at.dst += position * tiles.dst;
        if (position == tiles.size - 1) shape |= edge_bit;
    }
    return {at, &shapes_[shape]};
}

}  // namespace shapewise
