// Products of 8-bit codes. A 32-bit word holds several neighbouring terms of a sum, which one instruction
// multiplies and adds up: four bytes with VNNI, and else two that are widened, since the other instruction
// for bytes saturates. So every processor gives the exact sums.

#include <algorithm>
#include <array>

#include "linalg/array/strides.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "product/gemm.hpp"
#include "product/microkernel.hpp"

namespace dodiff::detail {
namespace {

using Word = std::int32_t;
using Words [[gnu::vector_size(sizeof(Batch<float>))]] = Word;

#if defined(__AVX512VNNI__)
using Term = std::int8_t;
Words addProducts(Words sums, Words a, Words b) {
  return Words(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
}
#elif defined(__AVX512BW__)
using Term = std::int16_t;
Words addProducts(Words sums, Words a, Words b) {
  return sums + Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
#elif defined(__AVX2__) && !defined(__AVX512F__)
using Term = std::int16_t;
Words addProducts(Words sums, Words a, Words b) {
  return sums + Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
#elif defined(__SSE2__) && !defined(__AVX__)
using Term = std::int16_t;
Words addProducts(Words sums, Words a, Words b) {
  return sums + Words(_mm_madd_epi16(__m128i(a), __m128i(b)));
}
#else
using Term = Word;
Words addProducts(Words sums, Words a, Words b) { return sums + a * b; }
#endif

constexpr std::int64_t termsInWord = sizeof(Word) / sizeof(Term);
constexpr std::int64_t panelWords = Panel<float>::mostWidth;

/// So much of a is laid out as words at a time.
constexpr std::int64_t codeRows = 16 * kernelRows, codeDepth = 256;

/// `a` has rows of `codeDepth` words.
template <int Rows>
[[gnu::noinline]] void multiplyWords(const Word* a, const Panel<Word>& panel, std::int64_t ahead, Word* c,
                                     std::int64_t cPitch) {
  constexpr std::int64_t count = lanes<float>;
  std::array<std::array<Words, kernelRegisters>, Rows> sums{};
  const Word* b = panel.b;
  for (const Word *end = a + panel.depth, *next = b + ahead; a < end;
       ++a, b += panelWords, next += Panel<Word>::lineSize) {
    std::array<Words, kernelRegisters> factors;
    __builtin_prefetch(next, 0, 2);
#pragma GCC unroll 4
    for (int j = 0; j < kernelRegisters; ++j) std::memcpy(&factors[j], b + j * count, sizeof(Words));
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kernelRegisters; ++j)
        sums[i][j] = addProducts(sums[i][j], Words{} + a[i * codeDepth], factors[j]);
    }
  }
  // As Float32, for its partial loads and stores, which keep every bit.
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kernelRegisters; ++j) {
      const std::int64_t left = panel.width - j * count;
      if (left <= 0) break;
      auto* to = reinterpret_cast<float*>(c + i * cPitch + j * count);
      const Words total =
          panel.adds ? sums[i][j] + std::bit_cast<Words>(loadUpTo(to, left).data) : sums[i][j];
      storeUpTo(Batch<float>(std::bit_cast<Batch<float>::register_type>(total)), to, left);
    }
  }
}

void layOutRows(const Gemm& gemm, const std::uint8_t* a, std::int64_t rows, std::int64_t terms, Word* to) {
  std::array<std::make_unsigned_t<Term>, codeDepth * termsInWord> row{};
  for (std::int64_t i = 0; i < rows; ++i, to += codeDepth) {
    if (gemm.adjointA) {
      for (std::int64_t k = 0; k < terms; ++k) row[k] = a[k * gemm.aPitch + i];
    } else {
      std::copy_n(a + i * gemm.aPitch, terms, row.begin());
    }
    std::memcpy(to, row.data(), ceilDivide(terms, termsInWord) * sizeof(Word));
  }
}

}  // namespace

std::int64_t packedCodeBytes(std::int64_t depth) {
  return ceilDivide(depth, termsInWord) * static_cast<std::int64_t>(sizeof(Word));
}

void packCodes(const Gemm& gemm, const void* b, void* packed) {
  const auto* codes = static_cast<const std::int8_t*>(b);
  const auto [rowStride, columnStride] = gemm.adjointB ? std::array<std::int64_t, 2>{1, gemm.bPitch}
                                                       : std::array<std::int64_t, 2>{gemm.bPitch, 1};
  auto* to = static_cast<std::byte*>(packed);
  for (std::int64_t first = 0; first < gemm.columns; first += panelWords) {
    const std::int64_t columns = std::min(panelWords, gemm.columns - first);
    for (std::int64_t k = 0; k < gemm.depth; k += termsInWord, to += panelWords * sizeof(Word)) {
      std::array<std::array<Term, termsInWord>, panelWords> words{};
      for (std::int64_t term = 0; term < std::min(termsInWord, gemm.depth - k); ++term) {
        const std::int8_t* from = codes + (k + term) * rowStride + first * columnStride;
        for (std::int64_t j = 0; j < columns; ++j) words[j][term] = Term{from[j * columnStride]};
      }
      std::memcpy(to, words.data(), sizeof words);
    }
  }
}

void multiplyCodes(const Gemm& gemm, const void* a, const void* b, void* c) {
  static constexpr std::array byRows = {multiplyWords<1>, multiplyWords<2>, multiplyWords<3>,
                                        multiplyWords<4>, multiplyWords<5>, multiplyWords<6>};
  Word* words = threadScratch().packedA<Word, codeRows * codeDepth>();
  const std::int64_t allWords = ceilDivide(gemm.depth, termsInWord);
  const std::int64_t step = ceilDivide(allWords, ceilDivide(allWords, codeDepth));
  for (std::int64_t first = 0; first < gemm.rows; first += codeRows) {
    const std::int64_t rows = std::min(codeRows, gemm.rows - first);
    for (std::int64_t word = 0; word < allWords; word += step) {
      const std::int64_t k = word * termsInWord;
      layOutRows(gemm,
                 static_cast<const std::uint8_t*>(a) +
                     (gemm.adjointA ? k * gemm.aPitch + first : first * gemm.aPitch + k),
                 rows, std::min(step * termsInWord, gemm.depth - k), words);
      for (std::int64_t column = 0; column < gemm.columns; column += panelWords) {
        const Panel<Word> panel{static_cast<const Word*>(b) + column * allWords + word * panelWords,
                                panelWords,
                                std::min(step, allWords - word),
                                std::min(panelWords, gemm.columns - column),
                                word != 0,
                                allWords * panelWords};
        Word* to = static_cast<Word*>(c) + first * gemm.cPitch + column;
        for (int row = 0; row < rows; row += kernelRows)
          byRows[std::min<std::int64_t>(kernelRows, rows - row) - 1](words + row * codeDepth, panel,
                                                                     panel.aheadOf(row / kernelRows),
                                                                     to + row * gemm.cPitch, gemm.cPitch);
      }
    }
  }
}

}  // namespace dodiff::detail
