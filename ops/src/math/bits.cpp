// Ops on the bits of integers.

#include "dodiff/ops/math.hpp"

#include "autodiff/checks.hpp"
#include "autodiff/define_elementwise.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct BitwiseAnd {
  static constexpr std::string_view name = "bitwise_and";
  static constexpr TypeSet types = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    return a & b;
  }
};

struct BitwiseOr {
  static constexpr std::string_view name = "bitwise_or";
  static constexpr TypeSet types = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    return a | b;
  }
};

struct BitwiseXor {
  static constexpr std::string_view name = "bitwise_xor";
  static constexpr TypeSet types = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    return a ^ b;
  }
};

/// The count, less its bits that would take a shift to the type's width or beyond.
template <class T>
T withinWidth(T count) {
  return count & static_cast<T>(8 * sizeof(Plain<T>) - 1);
}

struct ShiftLeft {
  static constexpr std::string_view name = "shift_left";
  static constexpr TypeSet types = types::integer;
  template <class T>
  static T kernel(T x, T count) {
    return select(withinWidth(count) == count, number::shiftedLeft(x, withinWidth(count)), T{0});
  }
};

struct ShiftRight {
  static constexpr std::string_view name = "shift_right";
  static constexpr TypeSet types = types::integer;
  template <class T>
  static T kernel(T x, T count) {
    // A negative number is inverted before and after, so that ones come in.
    const T sign = select(x < T{0}, static_cast<T>(-T{1}), T{0});
    const T moved = number::shiftedRight<T>(x ^ sign, withinWidth(count));
    return select(withinWidth(count) == count, moved, T{0}) ^ sign;
  }
};

/// The number of x's type whose bytes are all `byte`.
Scalar repeatedByte(In x, std::uint8_t byte) {
  Input(x).requireType(types::integer);
  return dispatch<types::integer>(
      x.dataType(), [&]<class T>() { return Scalar(static_cast<T>(UINT64_MAX / 0xFF * byte)); });
}

int widthOf(In x) { return 8 * static_cast<int>(sizeOf(x.dataType())); }

}  // namespace

void registerBits(OpRegistry& registry) {
  registerElementwise<BitwiseAnd, BitwiseOr, BitwiseXor, ShiftLeft, ShiftRight>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable bitwiseAnd(const Operand& a, const Operand& b) {
  return applyElementwise<BitwiseAnd>("bitwiseAnd", a, b);
}
SDVariable bitwiseOr(const Operand& a, const Operand& b) {
  return applyElementwise<BitwiseOr>("bitwiseOr", a, b);
}
SDVariable bitwiseXor(const Operand& a, const Operand& b) {
  return applyElementwise<BitwiseXor>("bitwiseXor", a, b);
}
SDVariable shiftLeft(const Operand& x, const Operand& count) {
  return applyElementwise<ShiftLeft>("shiftLeft", x, count);
}
SDVariable shiftRight(const Operand& x, const Operand& count) {
  return applyElementwise<ShiftRight>("shiftRight", x, count);
}

SDVariable bitwiseNot(const Argument& x) {
  return build("bitwiseNot", x, [&] { return bitwiseXor(x, repeatedByte(x, 0xFF)); });
}

SDVariable rotateBits(const Argument& x, const Operand& count) {
  return build("rotateBits", x, [&] {
    Input(x).requireType(types::integer);
    // A plain count may be negative where x's type has no sign.
    const auto& number = count.number();
    const SDVariable turn =
        number ? scalarLike(x, number->toArray(DataType::Int64).item<std::int64_t>() & (widthOf(x) - 1))
               : bitwiseAnd(count.beside(x), widthOf(x) - 1);
    return bitwiseOr(shiftLeft(x, turn),
                     bitwiseAnd(shiftRight(x, widthOf(x) - turn), shiftLeft(1, turn) - 1));
  });
}

/// Adds neighbouring bits, then pairs, then halves of bytes. A product then adds all the bytes in the top
/// one.
SDVariable countBits(const Argument& x) {
  return build("countBits", x, [&] {
    const auto added = [](In counts, int width, std::uint8_t mask) {
      return bitwiseAnd(counts, repeatedByte(counts, mask)) +
             bitwiseAnd(shiftRight(counts, width), repeatedByte(counts, mask));
    };
    return shiftRight(added(added(added(x, 1, 0x55), 2, 0x33), 4, 0x0F) * repeatedByte(x, 1), widthOf(x) - 8);
  });
}

}  // namespace dodiff
