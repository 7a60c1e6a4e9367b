// The names that an exported function cannot take. Each list has a space on both sides of each name.

#include <algorithm>
#include <array>

#include "c_source/c_text.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// Of C or C++, and what their compilers define.
constexpr std::string_view keywordsOfC =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete "
    "do double dynamic_cast else enum explicit export extern false float for friend goto i386 if inline int "
    "linux long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
    "public register reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast std struct switch template this thread_local throw true try typedef typeid typename typeof "
    "typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq ";

/// Each may also end in f or l.
constexpr std::string_view namesInLibm =
    " acos acosh asin asinh atan atan2 atanh cabs cacos cacosh canonicalize carg casin casinh catan catanh "
    "cbrt ccos ccosh ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan "
    "ctanh dadd ddiv dmul drem dsub erf erfc exp exp10 exp2 expm1 fabs fadd fdim fdiv finite floor fma fmax "
    "fmin fmod fmul frexp fsub gamma hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 "
    "log1p log2 logb lrint lround modf nan nearbyint nextafter nextdown nexttoward nextup pow pow10 "
    "remainder remquo rint round roundeven scalb scalbln scalbn signbit significand sin sincos sinh sqrt "
    "tan tanh tgamma trunc y0 y1 yn ";

/// The C library's headers, which one beside the source could hide, and its best known functions and macros.
constexpr std::string_view namesInLibc =
    " DECIMAL_DIG EDOM EOF ERANGE FILE I INFINITY MAXFLOAT NAN NULL abort abs aligned_alloc alloca assert "
    "atexit atof atoi atol atoll basename bcmp bcopy bsearch bzero calloc clock close complex ctype div "
    "endian errno exit fclose features fenv fflush ffs fgets fopen fork fpclassify fprintf fputc fputs "
    "fread free fscanf fseek fwrite getc getchar getenv index inttypes isalnum isalpha isascii isblank "
    "iscntrl isdigit isfinite isgraph isgreater isgreaterequal isless islessequal islessgreater islower "
    "isnormal isprint ispunct isspace issubnormal isunordered isupper isxdigit iszero labs ldiv limits "
    "llabs lldiv locale malloc math math_errhandling memccpy memchr memcmp memcpy memmem memmove mempcpy "
    "memset offsetof open perror printf putc putchar puts qsort raise rand random read realloc remove "
    "rename rewind rindex scanf setjmp signal signgam sleep snprintf sprintf srand sscanf stdarg stdbool "
    "stddef stderr stdin stdint stdio stdlib stdout stpcpy stpncpy strcasecmp strcat strchr strcmp strcoll "
    "strcpy strcspn strdup strerror strftime string strings strlen strncasecmp strncat strncmp strncpy "
    "strndup strnlen strpbrk strrchr strsep strspn strstr strtod strtof strtok strtol strtoul strxfrm "
    "system tgmath threads time toascii tolower toupper unistd vfprintf vprintf vsnprintf vsprintf wchar "
    "wctype write ";

/// Of the macros in the headers that the source includes.
constexpr std::array<std::string_view, 7> macroPrefixes = {"DBL_",  "FLT_",  "FP_", "HUGE_",
                                                           "LDBL_", "MATH_", "M_"};

bool isListed(std::string_view list, std::string_view name) {
  return list.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

bool belongsToLibrary(std::string_view name) {
  const bool isOfPrecision = name.ends_with('f') || name.ends_with('l');
  const bool isMacro =
      name == inCapitals(name) &&
      (name.ends_with("_MAX") || name.ends_with("_MIN") || name.ends_with("_C") ||
       std::ranges::any_of(macroPrefixes, [&](std::string_view start) { return name.starts_with(start); }));
  return isMacro || name.ends_with("_t") || isListed(namesInLibc, name) || isListed(namesInLibm, name) ||
         (isOfPrecision && isListed(namesInLibm, name.substr(0, name.size() - 1)));
}

}  // namespace

void requireFreeInC(const std::string& name) {
  const bool isWellFormed = !name.empty() && std::ranges::all_of(name, isInCIdentifier) && name[0] > '9' &&
                            ("_" + name + "_").find("__") == std::string::npos;
  if (!isWellFormed) {
    fail(
        "its stem {:?} names a C function, so it must be ASCII letters and digits, start with a letter, and "
        "have single underscores at most between them, as in my_model.c",
        name);
  }
  if (isListed(keywordsOfC, name) || belongsToLibrary(name)) {
    fail(
        "its stem {:?} names a C function, but C or C++ has that name already; choose another, such as "
        "my_model.c",
        name);
  }
}

}  // namespace dodiff::detail
