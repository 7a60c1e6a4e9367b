// An array that is read from pieces of others, and never made. Here is x, moved right by one, with a gap of
// zeros where a padding would be:
//
//   0 a b c      sizes [2, 4]
//   0 e f g      one piece: corner [0, 1], sizes [2, 3], from x at offset 0 with strides [4, 1]
#pragma once

#include <cstddef>
#include <vector>

#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

struct Box {
  std::vector<std::int64_t> corner, sizes;
};

class Mosaic {
 public:
  struct Piece {
    Box box;
    std::size_t input;
    Window from;
  };

  /// The pieces lie inside the sizes, of which there is at least one, and do not overlap.
  Mosaic(std::vector<std::int64_t> sizes, std::vector<Piece> pieces);

  /// Of the last axis, once neighbours that every piece walks as one are merged.
  std::int64_t rowLength() const { return sizes_.back(); }

  std::vector<Piece>& pieces() { return pieces_; }
  const std::vector<Piece>& pieces() const { return pieces_; }

  /// Returns the elements of `size` bytes at `count` positions from `first` on. They are copied into the
  /// buffer unless they lie in one run of an input.
  const void* read(std::int64_t size, const void* const* inputs, std::int64_t first, std::int64_t count,
                   void* buffer) const;

 private:
  void mergeWithNext(std::size_t axis);

  std::vector<std::int64_t> sizes_;
  std::vector<Piece> pieces_;  // from left to right
};

}  // namespace dodiff::detail
