#include "walk/matrix_copy.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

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

/// Swaps the blocks of `Distance` lanes that lie off the diagonal, and then likewise within each block.
template <int Distance, class Row, std::size_t Side>
[[gnu::always_inline]] inline void swapBlocks(std::array<Row, Side>& rows) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Side; ++i) {
      if ((i & Distance) != 0) continue;
      const auto upper = rows[i].words;
      const auto lower = rows[i + Distance].words;
      rows[i].words =
          __builtin_shufflevector(upper, lower, ((I & Distance) != 0 ? Side + I - Distance : I)...);
      rows[i + Distance].words =
          __builtin_shufflevector(upper, lower, ((I & Distance) != 0 ? Side + I : I + Distance)...);
    }
  }(std::make_integer_sequence<int, Side>());
  if constexpr (Distance > 1) swapBlocks<Distance / 2>(rows);
}

/// Pitches are in bytes.
template <class Word, int Side>
[[gnu::noinline]] void transposeSquare(const std::byte* from, std::int64_t fromPitch, std::byte* to,
                                       std::int64_t toPitch) {
  struct Row {
    typename Words<Word, Side * sizeof(Word)>::Register words;
  };
  std::array<Row, Side> rows;
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) std::memcpy(&rows[i].words, from + i * fromPitch, sizeof(Row));
  swapBlocks<Side / 2>(rows);
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) std::memcpy(to + i * toPitch, &rows[i].words, sizeof(Row));
}

/// A matrix of at least four by four whose columns are contiguous in the source, and rows in the target.
template <class Word, int Side = std::clamp<int>(lanes<std::uint8_t> / sizeof(Word), 4, 16)>
void transpose(const std::byte* from, Dimension rows, Dimension columns, std::byte* to) {
  if constexpr (Side > 4) {
    if (std::min(rows.size, columns.size) < Side) return transpose<Word, Side / 2>(from, rows, columns, to);
  }
  constexpr std::int64_t size = sizeof(Word);
  const std::int64_t fromPitch = columns.strides[0] * size;
  const std::int64_t toPitch = rows.strides[1] * size;
  cover<Side>(columns.size, [&](std::int64_t column) {
    cover<Side>(rows.size, [&](std::int64_t row) {
      transposeSquare<Word, Side>(from + column * fromPitch + row * size, fromPitch,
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
  const bool areRowsShort = columns.size < 4 && rows.size > columns.size;
  copyElements<sizeof(Word)>(from, areRowsShort ? columns : rows, areRowsShort ? rows : columns, to);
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
