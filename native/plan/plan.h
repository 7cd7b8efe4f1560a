// Cuts a copy into tiles that fit the cache and have long runs on both sides. Touches no data.
#pragma once

#include <vector>

#include "plan/axes.h"
#include "plan/recipe.h"

namespace shapewise {

struct Tuning {
    Index tile_bytes;
    bool stage;     // tiles may be put together in a buffer, and written out run by run
    bool stream;    // staged tiles bypass the cache
    bool prefetch;  // the next tile is read while this one is moved
};

Tuning tuning_for(Index bytes, const InstructionSet& isa);

struct RunTable {
    std::vector<Index> starts;
    Index bytes = 0;

    Runs runs() const { return {starts.data(), Index(starts.size()), bytes}; }
};

// All that is shared by the tiles of one shape.
struct TileShape {
    Recipe recipe;
    RunTable src_runs, dst_runs;
    Index pitch = 0;  // 0 when the tile is not staged
};

struct Tile {
    Offsets at;
    const TileShape* shape;
};

class Plan {
  public:
    // `axes` must be simplified.
    Plan(const Axes& axes, const InstructionSet& isa, const Tuning& tuning);

    Index tile_count() const { return tile_count_; }
    Index staging_bytes() const { return staging_bytes_; }

    // Tiles are numbered in the destination's order, so a range of them has its own pages.
    Tile tile(Index number) const;

  private:
    struct GridAxis {
        Axis tiles;
        std::size_t edge_bit;  // set in a shape's number where this axis's last tile is shorter
    };

    std::vector<GridAxis> grid_;
    std::vector<TileShape> shapes_;
    Index tile_count_ = 1;
    Index staging_bytes_ = 0;
};

}  // namespace shapewise
