// How the bytes of one tile move: which kernel, with which tables.
//
// Each kernel has a planner that offers its best way to move the tile, with an estimated cost, and
// the cheapest offer is built. No shape is known by name.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "plan/axes.h"
#include "program.h"

namespace shapewise {

// Owns the tables of a Program.
struct Recipe {
    Kernel kernel = Kernel::items;
    Index width = 0;
    std::vector<Step> steps;
    std::vector<Offsets> places;
    int height = 0, breadth = 0;
    std::vector<Index> rows, columns;
    int window_count = 0;
    std::vector<Gather> gathers;

    Program program() const;

    // Adds steps that visit every position of `axes`, where `bytes` are moved, once per variant.
    // `variant_shifts` has each variant's offset in the destination.
    void visit(const Axes& axes, Offsets origin, Index bytes,
               const std::vector<Index>& variant_shifts);
};

struct Offer {
    double cost;  // instructions per byte
    std::function<Recipe()> build;
};

constexpr Index kStepBytes = 2048;
constexpr double kStepCost = 40;

// `axes` is a simplified tile, and must outlive the offer.
Offer offer_items(const Axes& axes);
std::optional<Offer> offer_transpose(const Axes& axes, int lanes);
std::optional<Offer> offer_shuffle(const Axes& axes);

Offer cheapest_offer(const Axes& axes, const InstructionSet& isa);

}  // namespace shapewise
