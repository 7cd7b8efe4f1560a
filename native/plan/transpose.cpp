// Reads a tile as a stack of matrices. The axes that are contiguous in the destination number a
// matrix's rows and those that are contiguous in the source its columns, so that several short axes
// together can fill a register.
#include <algorithm>
#include <cstdlib>

#include "plan/recipe.h"

namespace shapewise {
namespace {

constexpr double kInstructionsToStartStrip = 40;

struct Matrices {
    Axes down, across, stack;
    Offsets origin{0, 0};
};

// Gives the first `row_axes` axes to the rows, and all that it can of the rest to the columns.
Matrices as_matrices(const Axes& axes, std::size_t row_axes) {
    Matrices m;
    m.down.assign(axes.begin() + 1, axes.begin() + 1 + row_axes);
    m.stack.assign(axes.begin() + 1 + row_axes, axes.end());
    for (Index run = axes[0].size;;) {
        const auto next = std::find_if(m.stack.begin(), m.stack.end(),
                                       [&](const Axis& axis) { return std::abs(axis.src) == run; });
        if (next == m.stack.end()) return m;
        Axis axis = *next;
        m.stack.erase(next);
        if (axis.src < 0) {
            // Read a reversed axis forwards, and write its columns backwards.
            m.origin.src += (axis.size - 1) * axis.src;
            m.origin.dst += (axis.size - 1) * axis.dst;
            axis = {axis.size, -axis.src, -axis.dst};
        }
        m.across.push_back(axis);
        run *= axis.size;
    }
}

double instructions_to_turn(Index height, Index breadth, Index per_lane) {
    const Index registers = std::min(height, per_lane);
    double shuffles = 0;
    for (Index span = 2; span <= registers; span *= 2) {
        shuffles += std::min<double>(registers, double(registers) * breadth * span / per_lane / 2);
    }
    return 1.5 * height + shuffles + 2 * breadth + 4;
}

Recipe build(const Matrices& m, Index width, int height, int breadth) {
    Recipe recipe;
    recipe.kernel = Kernel::transpose;
    recipe.width = width;
    recipe.height = height;
    recipe.breadth = breadth;
    recipe.rows = enumerate(m.down, &Axis::src);
    recipe.columns = enumerate(m.across, &Axis::dst);

    recipe.stage_rows = crowds_a_cache_set(recipe.rows, height);

    const Index rows = recipe.rows.size(), columns = recipe.columns.size();
    const Index stretch = (kMaxStripBytes - kLine) / width;
    for (const Offsets matrix : enumerate(m.stack, m.origin)) {
        for (Index i = 0; i < rows; i += height) {
            // The last strip steps back over its neighbour, so that no edge is left to scalar code.
            const Index row = std::min(i, rows - height);
            for (Index column = 0, count; column < columns; column += count) {
                count = columns - column < stretch + breadth ? columns - column : stretch;
                recipe.steps.push_back({{matrix.src + column * width, matrix.dst + row * width},
                                        std::int32_t(column),
                                        std::int32_t(count),
                                        std::int32_t(row)});
            }
        }
    }
    return recipe;
}

}  // namespace

std::optional<Offer> offer_transpose(const Axes& axes, int lanes) {
    const Index width = axes[0].size;
    if (kLane % width != 0) return std::nullopt;
    const Index per_lane = kLane / width;
    const Index least = std::max<Index>(2, per_lane / 4);
    const Index tallest = std::min<Index>(per_lane * lanes, kMaxHeight);

    std::optional<Offer> best;
    Index rows = 1;
    for (std::size_t last = 1; last < axes.size() && axes[last].dst == rows * width; ++last) {
        rows *= axes[last].size;
        const Matrices m = as_matrices(axes, last);
        const Index columns = volume(m.across);
        for (Index height = least; height <= std::min(rows, tallest); height *= 2) {
            for (Index breadth = least; breadth <= std::min(columns, per_lane); breadth *= 2) {
                const double strip =
                    kInstructionsToStartStrip + height +
                    divide_up(columns, breadth) * instructions_to_turn(height, breadth, per_lane);
                const double cost = divide_up(rows, height) * strip / (rows * columns * width);
                if (best && best->cost <= cost) continue;
                best = Offer{cost, [=, &axes] {
                                 return build(as_matrices(axes, last), width, int(height),
                                              int(breadth));
                             }};
            }
        }
    }
    return best;
}

}  // namespace shapewise
