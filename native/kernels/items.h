// Moves a tile item by item. This is the fastest way for wide items, and works for any layout.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/vector.h"

namespace shapewise {
namespace {

// Moves `bytes`, at least `Piece`, in pieces; the last one overlaps the one before it.
template <int Piece>
SHAPEWISE_INLINE void move_run(Byte* to, const Byte* from, Index bytes) {
    move<Piece>(to, from);
    if constexpr (Piece == kLine) {
        for (Index i = Piece; i < bytes - Piece; i += Piece) move<Piece>(to + i, from + i);
    }
    move<Piece>(to + bytes - Piece, from + bytes - Piece);
}

// Finds the widest piece that fits the program's items.
template <int Piece = kLine>
void move_items(const Pass& pass) {
    const Index width = pass.program.width;
    if constexpr (Piece > 1) {
        if (width < Piece) return move_items<Piece / 2>(pass);
    }
    pass.for_each_step([width](int, Byte* dst, const Byte* src, const Offsets* place,
                               const Offsets* end) SHAPEWISE_INLINE_LAMBDA {
        if (width == Piece) {
            _Pragma("GCC unroll 4") for (; place != end; ++place) {
                move<Piece>(dst + place->dst, src + place->src);
            }
        } else {
            for (; place != end; ++place)
                move_run<Piece>(dst + place->dst, src + place->src, width);
        }
    });
}

}  // namespace
}  // namespace shapewise
