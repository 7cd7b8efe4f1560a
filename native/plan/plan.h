// Cuts a copy into tiles that fit the cache and have long runs on both sides. Touches no data.
#pragma once

#include <memory>
#include <vector>

#include "plan/tile.h"

namespace shapewise {

// For a simplified copy.
Tuning tuning_for(const Axes& axes, const InstructionSet& isa);

struct Tile {
    Offsets at;
    const TileShape* shape;
};

class Plan {
  public:
    // `axes` must be simplified.
    Plan(const Axes& axes, const InstructionSet& isa, const Tuning& tuning);

    const Tuning& tuning() const { return tuning_; }
    Index tile_count() const { return tile_count_; }
    Index staging_bytes() const { return staging_bytes_; }

    // Tiles are numbered in the destination's order, so a range of them has its own pages.
    Tile tile(Index number) const;

  private:
    struct GridAxis {
        Axis tiles;
        std::size_t edge_bit;  // set in a shape's number where this axis's last tile is shorter
    };

    Tuning tuning_;
    std::vector<GridAxis> grid_;
    std::vector<TileShape> shapes_;
    Index tile_count_ = 1;
    Index staging_bytes_ = 0;
};

// Planning takes as long as a small copy and programs repeat their shapes, so each thread keeps its
// last few small plans.
std::shared_ptr<const Plan> plan_for(const Axes& axes, const InstructionSet& isa);

}  // namespace shapewise
