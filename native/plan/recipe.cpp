#include "plan/recipe.h"

#include <algorithm>

namespace shapewise {

Program Recipe::program() const {
    return {kernel,  width,       steps.data(),   Index(steps.size()), places.data(), height,
            breadth, rows.data(), columns.data(), window_count,        gathers.data()};
}

void Recipe::visit(const Axes& axes, Offsets origin, Index bytes,
                   const std::vector<Index>& variant_shifts) {
    // The table of places takes the fastest axes whole, and a stretch of the next one.
    const Index wanted = std::clamp<Index>(kStepBytes / bytes, 1, 256);
    Axes inner;
    auto next = axes.begin();
    while (next != axes.end() && volume(inner) * next->size <= wanted) inner.push_back(*next++);
    const Axis cut = next == axes.end() ? Axis{1, 0, 0} : *next++;
    const Index whole = volume(inner);
    const Index stretch = std::min(cut.size, divide_up(wanted, whole));
    inner.push_back({stretch, cut.src, cut.dst});

    const auto first = std::int32_t(places.size());
    const std::vector<Offsets> table = enumerate(inner);
    places.insert(places.end(), table.begin(), table.end());
    for (const Offsets outer : enumerate(Axes(next, axes.end()), origin)) {
        for (Index i = 0; i < cut.size; i += stretch) {
            const auto count = std::int32_t(whole * std::min(stretch, cut.size - i));
            std::int32_t variant = 0;
            for (const Index shift : variant_shifts) {
                const Offsets at{outer.src + i * cut.src, outer.dst + i * cut.dst + shift};
                steps.push_back({at, first, count, variant++});
            }
        }
    }
}

Offer offer_items(const Axes& axes) {
    const Index width = axes[0].size;
    const bool one_move = width <= kLane && (width & (width - 1)) == 0;
    const Index moves = one_move ? 1 : std::max<Index>(2, divide_up(width, 2 * kLane));
    return {(3.0 + 2 * moves) / width, [&axes, width] {
                Recipe recipe;
                recipe.width = width;
                recipe.visit(Axes(axes.begin() + 1, axes.end()), {0, 0}, width, {0});
                return recipe;
            }};
}

Offer cheapest_offer(const Axes& axes, const InstructionSet& isa) {
    Offer best = offer_items(axes);
    const auto consider = [&](std::optional<Offer> offer) {
        if (offer && offer->cost < best.cost) best = std::move(*offer);
    };
    if (axes[0].size >= kLane) return best;
    consider(offer_transpose(axes, isa.lanes));
    // A shuffle is slow to plan, and cannot beat a transpose that fills its registers.
    constexpr double kCheapestShuffle = 0.45;
    if (isa.shuffles && best.cost > kCheapestShuffle) consider(offer_shuffle(axes));
    return best;
}

}  // namespace shapewise
