// This file is compiled for plain x86-64. It uses no template of the standard library, since the linker could
// take another file's copy of one, with that file's instructions.

#include "simd/instruction_set.hpp"

#ifdef DODIFF_ARCH_MACROS

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <cpuid.h>

namespace dodiff::detail {
namespace {

struct Cpuid {
  explicit Cpuid(unsigned leaf, unsigned subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }

  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

struct Complaint {
  /// `name` is that of the compiler's macro, between spaces as in DODIFF_ARCH_MACROS.
  void unless(bool isPresent, const char* name) {
    if (isPresent || std::strstr(DODIFF_ARCH_MACROS, name) == nullptr) return;
    if (!isMade)
      std::fputs("dodiff was built with DODIFF_ARCH=" DODIFF_ARCH ", but this processor lacks", stderr);
    std::fwrite(name, 1, std::strlen(name) - 1, stderr);
    isMade = true;
  }

  bool isMade = false;
};

}  // namespace

/// These are the sets that a compiler or xsimd may use unasked. Others, such as AES, do not matter.
void requireInstructionSet() {
  __builtin_cpu_init();
  Complaint complaint;
  complaint.unless(__builtin_cpu_supports("sse3"), " SSE3 ");
  complaint.unless(__builtin_cpu_supports("ssse3"), " SSSE3 ");
  complaint.unless(__builtin_cpu_supports("sse4.1"), " SSE4_1 ");
  complaint.unless(__builtin_cpu_supports("sse4.2"), " SSE4_2 ");
  complaint.unless(__builtin_cpu_supports("sse4a"), " SSE4A ");
  complaint.unless(__builtin_cpu_supports("popcnt"), " POPCNT ");
  complaint.unless(__builtin_cpu_supports("avx"), " AVX ");
  complaint.unless(__builtin_cpu_supports("avx2"), " AVX2 ");
  complaint.unless(__builtin_cpu_supports("fma"), " FMA ");
  complaint.unless(__builtin_cpu_supports("fma4"), " FMA4 ");
  complaint.unless(__builtin_cpu_supports("xop"), " XOP ");
  complaint.unless(__builtin_cpu_supports("bmi"), " BMI ");
  complaint.unless(__builtin_cpu_supports("bmi2"), " BMI2 ");
  complaint.unless(__builtin_cpu_supports("gfni"), " GFNI ");
  complaint.unless(__builtin_cpu_supports("avx512f"), " AVX512F ");
  complaint.unless(__builtin_cpu_supports("avx512bw"), " AVX512BW ");
  complaint.unless(__builtin_cpu_supports("avx512cd"), " AVX512CD ");
  complaint.unless(__builtin_cpu_supports("avx512dq"), " AVX512DQ ");
  complaint.unless(__builtin_cpu_supports("avx512vl"), " AVX512VL ");
  complaint.unless(__builtin_cpu_supports("avx512bf16"), " AVX512BF16 ");
  complaint.unless(__builtin_cpu_supports("avx512bitalg"), " AVX512BITALG ");
  complaint.unless(__builtin_cpu_supports("avx512ifma"), " AVX512IFMA ");
  complaint.unless(__builtin_cpu_supports("avx512vbmi"), " AVX512VBMI ");
  complaint.unless(__builtin_cpu_supports("avx512vbmi2"), " AVX512VBMI2 ");
  complaint.unless(__builtin_cpu_supports("avx512vnni"), " AVX512VNNI ");
  complaint.unless(__builtin_cpu_supports("avx512vpopcntdq"), " AVX512VPOPCNTDQ ");
  // Older versions of clang do not know these by name.
  complaint.unless((Cpuid(1).ecx & bit_F16C) != 0, " F16C ");
  complaint.unless((Cpuid(1).ecx & bit_MOVBE) != 0, " MOVBE ");
  complaint.unless((Cpuid(0x80000001).ecx & bit_LZCNT) != 0, " LZCNT ");
  complaint.unless((Cpuid(7, 1).eax & bit_AVXVNNI) != 0, " AVXVNNI ");
  complaint.unless((Cpuid(7).edx & bit_AVX512FP16) != 0, " AVX512FP16 ");
  if (!complaint.isMade) return;
  std::fputs(". Build it on this machine, or with -DDODIFF_ARCH=x86-64 for any processor.\n", stderr);
  std::_Exit(EXIT_FAILURE);
}

namespace {

/// GCC ignores the priority of a function that was first declared without it.
[[gnu::constructor(101)]] void beforeOtherConstructors() { requireInstructionSet(); }

}  // namespace
}  // namespace dodiff::detail

#else

void dodiff::detail::requireInstructionSet() {}

#endif
