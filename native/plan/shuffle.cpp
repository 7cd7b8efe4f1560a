// Reads a tile as repeats of a short pattern: a few lanes of the destination, each gathered from a
// few windows of the source. This serves whatever is too narrow to transpose: interleaving and
// de-interleaving channels, reversed, stepped and broadcast axes, and items of odd width.
#include <algorithm>
#include <numeric>

#include "plan/recipe.h"

namespace shapewise {
namespace {

constexpr Index kMaxPatternBytes = 512;

// The axes before `cut` whole, and `stretch` positions of axis `cut`.
struct Pattern {
    std::size_t cut;
    Index stretch;
    std::vector<Gather> gathers;
    std::vector<Index> shifts;  // where each gather's lane starts in the pattern
    int window_count = 0;
};

// Covers a lane's source offsets with the fewest windows that end by `end`; 0 if that is too many.
int cover(const Index* sources, Index end, Gather& gather) {
    Index sorted[kLane];
    std::copy_n(sources, kLane, sorted);
    std::sort(sorted, sorted + kLane);
    int count = 0;
    for (const Index source : sorted) {
        if (count > 0 && source < gather.windows[count - 1] + kLane) continue;
        if (count == kMaxWindows) return 0;
        gather.windows[count++] = std::min(source, end - kLane);
    }
    std::fill(gather.windows + count, gather.windows + kMaxWindows, gather.windows[0]);

    for (auto& picks : gather.picks) std::fill_n(picks, kLane, kNoPick);
    for (Index i = 0; i < kLane; ++i) {
        int window = 0;
        while (sources[i] >= gather.windows[window] + kLane) ++window;
        gather.picks[window][i] = Byte(sources[i] - gather.windows[window]);
    }
    return count;
}

std::optional<Pattern> make_pattern(const Axes& axes, std::size_t cut, Index stretch) {
    Axes covered(axes.begin(), axes.begin() + cut + 1);
    covered.back().size = stretch;
    const Index bytes = volume(covered);
    // Windows stay between the pattern's own first and last byte, and so inside the source.
    const Extent span = extent(covered, &Axis::src);
    if (bytes < kLane || bytes > kMaxPatternBytes || span.end - span.begin < kLane) return {};

    Pattern pattern{cut, stretch, {}, {}};
    const std::vector<Index> sources = enumerate(covered, &Axis::src);
    for (Index i = 0; i < bytes; i += kLane) {
        const Index shift = pattern.shifts.emplace_back(std::min(i, bytes - kLane));
        const int count = cover(&sources[shift], span.end, pattern.gathers.emplace_back());
        if (count == 0) return {};
        pattern.window_count = std::max(pattern.window_count, count);
    }
    return pattern;
}

Recipe build(const Axes& axes, const Pattern& pattern) {
    Recipe recipe;
    recipe.kernel = Kernel::shuffle;
    recipe.window_count = pattern.window_count;
    recipe.gathers = pattern.gathers;

    const Axis cut = axes[pattern.cut];
    Axes repeats(axes.begin() + pattern.cut, axes.end());
    repeats[0] = {cut.size / pattern.stretch, cut.src * pattern.stretch, cut.dst * pattern.stretch};
    recipe.visit(repeats, {0, 0}, kLane, pattern.shifts);
    if (cut.size % pattern.stretch != 0) {
        // One more repeat steps back over its neighbour, so that no edge is left to scalar code.
        const Index last = cut.size - pattern.stretch;
        repeats[0].size = 1;
        recipe.visit(repeats, {last * cut.src, last * cut.dst}, kLane, pattern.shifts);
    }
    return recipe;
}

}  // namespace

std::optional<Offer> offer_shuffle(const Axes& axes) {
    std::optional<Offer> best;
    Index run = axes[0].size;
    for (std::size_t cut = 1; cut < axes.size() && axes[cut].dst == run; run *= axes[cut++].size) {
        const Index size = axes[cut].size;
        const Index stretch = std::min(size, kLane / std::gcd(run, kLane));
        std::optional<Pattern> pattern = make_pattern(axes, cut, stretch);
        if (!pattern) continue;
        const double lanes = double(pattern->gathers.size()) * divide_up(size, stretch);
        const double cost = lanes * (4 + 3 * pattern->window_count) / (run * size);
        if (best && best->cost <= cost) continue;
        best = Offer{cost, [&axes, chosen = std::move(*pattern)] { return build(axes, chosen); }};
    }
    return best;
}

}  // namespace shapewise
