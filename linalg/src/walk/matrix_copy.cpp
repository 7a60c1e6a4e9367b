#include "walk/matrix_copy.hpp"

#include <algorithm>
#include <cstring>

#include "linalg/simd/simd.hpp"

namespace dodiff::detail {
namespace {

template <class Word, std::int64_t Bytes>
struct Words {
  using Register [[gnu::vector_size(Bytes)]] = Word;
};

/// Covers a row with moves of `Bytes`, of which the last may overlap the one before.
template <std::int64_t Bytes, class Move>
void cover(std::int64_t length, const Move& move) {
  for (std::int64_t at = 0; at < length - Bytes; at += Bytes) move(at);
  move(length - Bytes);
}

/// Inlined among all the other cases, this loop would look too rare to be aligned.
template <class Word, bool Repeats, std::int64_t Bytes>
[[gnu::noinline]] void copyRowsBy(const std::byte* from, Dimension rows, std::int64_t length, std::byte* to) {
  constexpr std::int64_t size = sizeof(Word);
  for (; rows.size > 0; --rows.size, from += rows.strides[0] * size, to += rows.strides[1] * size) {
    typename Words<Word, Bytes>::Register words{};
    if constexpr (Repeats) {
      Word word;
      std::memcpy(&word, from, size);
      words += word;
    }
    const auto move = [&](std::int64_t at) {
      if constexpr (!Repeats) std::memcpy(&words, from + at, Bytes);
      std::memcpy(to + at, &words, Bytes);
    };
    if constexpr (Bytes == lanes<std::uint8_t>) {
      cover<Bytes>(length, move);
    } else {  // the row is shorter than two moves
      move(0);
      move(length - Bytes);
    }
  }
}

/// Rows that are contiguous in the target, and in the source too unless each `Repeats` one word.
template <class Word, bool Repeats, std::int64_t Bytes = lanes<std::uint8_t>>
void copyRows(const std::byte* from, const Dimension& rows, std::int64_t length, std::byte* to) {
  if constexpr (Bytes > std::int64_t{sizeof(Word)}) {
    if (length < Bytes) return copyRows<Word, Repeats, Bytes / 2>(from, rows, length, to);
  }
  copyRowsBy<Word, Repeats, Bytes>(from, rows, length, to);
}

template <std::int64_t Size>
void copyElements(const std::byte* from, Dimension rows, Dimension columns, std::byte* to) {
  for (; rows.size > 0; --rows.size, from += rows.strides[0] * Size, to += rows.strides[1] * Size) {
    for (std::int64_t i = 0; i < columns.size; ++i)
      std::memcpy(to + i * columns.strides[1] * Size, from + i * columns.strides[0] * Size, Size);
  }
}

/// Pitches are in bytes.
template <class Word>
void transposeFourByFour(const std::byte* from, std::int64_t fromPitch, std::byte* to, std::int64_t toPitch) {
  using Four = typename Words<Word, 4 * sizeof(Word)>::Register;
  Four a, b, c, d;
  std::memcpy(&a, from, sizeof a);
  std::memcpy(&b, from + fromPitch, sizeof b);
  std::memcpy(&c, from + 2 * fromPitch, sizeof c);
  std::memcpy(&d, from + 3 * fromPitch, sizeof d);
  const Four abLow = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four abHigh = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four cdLow = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four cdHigh = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(abLow, cdLow, 0, 1, 4, 5);
  b = __builtin_shufflevector(abLow, cdLow, 2, 3, 6, 7);
  c = __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5);
  d = __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7);
  std::memcpy(to, &a, sizeof a);
  std::memcpy(to + toPitch, &b, sizeof b);
  std::memcpy(to + 2 * toPitch, &c, sizeof c);
  std::memcpy(to + 3 * toPitch, &d, sizeof d);
}

/// A matrix of at least four by four whose columns are contiguous in the source, and rows in the target.
template <class Word>
void transpose(const std::byte* from, Dimension rows, Dimension columns, std::byte* to) {
  constexpr std::int64_t size = sizeof(Word);
  const std::int64_t fromPitch = columns.strides[0] * size;
  const std::int64_t toPitch = rows.strides[1] * size;
  cover<4>(columns.size, [&](std::int64_t column) {
    cover<4>(rows.size, [&](std::int64_t row) {
      transposeFourByFour<Word>(from + column * fromPitch + row * size, fromPitch,
                                to + row * toPitch + column * size, toPitch);
    });
  });
}

template <class Word>
void copyWords(const std::byte* from, const Dimension& rows, const Dimension& columns, std::byte* to) {
  if (columns.strides[1] == 1) {
    const std::int64_t length = columns.size * std::int64_t{sizeof(Word)};
    if (columns.strides[0] == 1) return copyRows<Word, false>(from, rows, length, to);
    if (columns.strides[0] == 0) return copyRows<Word, true>(from, rows, length, to);
    if (rows.strides[0] == 1 && std::min(rows.size, columns.size) >= 4)
      return transpose<Word>(from, rows, columns, to);
  }
  copyElements<sizeof(Word)>(from, rows, columns, to);
}

}  // namespace

void copyMatrix(std::int64_t size, const std::byte* from, const Dimension& rows, const Dimension& columns,
                std::byte* to) {
  switch (size) {
    case 1:
      return copyWords<std::uint8_t>(from, rows, columns, to);
    case 4:
      return copyWords<std::uint32_t>(from, rows, columns, to);
    case 8:
      return copyWords<std::uint64_t>(from, rows, columns, to);
    default:
      return copyElements<16>(from, rows, columns, to);
  }
}

}  // namespace dodiff::detail
