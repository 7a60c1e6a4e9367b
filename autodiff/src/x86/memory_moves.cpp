#include "x86/memory_moves.hpp"

namespace dodiff::detail::x86 {
namespace {

using Xbyak::RegExp;
using Xbyak::Xmm;
using Xbyak::Ymm;

/// In memory a truth is a byte of 0 or 1.
void loadTruths(Generator& x, const Lanes& lanes, bool isRepeated, const RegExp& from, int to) {
  const Xmm bytes(to);
  const Xmm zero = lanes.reg(valueRegisters);
  x.vpxor(zero, zero, zero);
  if (!lanes.isVector() || isRepeated) {
    x.vpbroadcastb(lanes.reg(to), x.ptr[from]);
    return x.vpsubb(lanes.reg(to), zero, lanes.reg(to));
  }
  if (lanes.tail != 0) {
    for (int i = 0; i < lanes.tail; ++i)
      x.vpinsrb(bytes, i == 0 ? Xmm(valueRegisters) : bytes, x.ptr[from + i], i);
  } else if (lanes.bytes == 4) {
    x.vmovq(bytes, x.ptr[from]);
  } else {
    x.vmovd(bytes, x.ptr[from]);
  }
  x.vpsubb(bytes, Xmm(valueRegisters), bytes);
  lanes.bytes == 4 ? x.vpmovsxbd(Ymm(to), bytes) : x.vpmovsxbq(Ymm(to), bytes);
}

void storeTruths(Generator& x, const Lanes& lanes, int from, const RegExp& to) {
  const Xmm bytes(valueRegisters);
  if (lanes.isVector()) {
    x.vextracti128(bytes, Ymm(from), 1);
    x.vpackssdw(bytes, Xmm(from), bytes);
    if (lanes.bytes == 8) x.vpackssdw(bytes, bytes, bytes);
    x.vpacksswb(bytes, bytes, bytes);
  }
  x.vpabsb(bytes, lanes.isVector() ? bytes : Xmm(from));
  if (lanes.isVector() && lanes.tail == 0)
    return lanes.bytes == 4 ? x.vmovq(x.ptr[to], bytes) : x.vmovd(x.ptr[to], bytes);
  for (int i = 0; i < std::max(1, lanes.tail); ++i) x.vpextrb(x.ptr[to + i], bytes, i);
}

/// In pieces, as `storeTail` writes them. A masked move would wait for those stores to finish.
void loadTail(Generator& x, int bytes, const RegExp& from, int to) {
  const int whole = bytes / 16 * 16;
  const Xmm rest(whole == 0 ? to : valueRegisters);
  if (whole != 0) x.vmovups(Xmm(to), x.ptr[from]);
  if (bytes == whole) return;
  bytes - whole == 4 ? x.vmovd(rest, x.ptr[from + whole]) : x.vmovq(rest, x.ptr[from + whole]);
  if (bytes - whole == 12) x.vpinsrd(rest, rest, x.ptr[from + whole + 8], 2);
  if (whole != 0) x.vinsertf128(Ymm(to), Ymm(to), rest, 1);
}

void storeTail(Generator& x, int bytes, int from, const RegExp& to) {
  const int whole = bytes / 16 * 16;
  const Xmm rest(whole == 0 ? from : valueRegisters);
  if (whole != 0) x.vmovups(x.ptr[to], Xmm(from));
  if (bytes == whole) return;
  if (whole != 0) x.vextractf128(rest, Ymm(from), 1);
  bytes - whole == 4 ? x.vmovd(x.ptr[to + whole], rest) : x.vmovq(x.ptr[to + whole], rest);
  if (bytes - whole == 12) x.vpextrd(x.ptr[to + whole + 8], rest, 2);
}

}  // namespace

RegExp addressOf(Generator& x, const Lanes& lanes, const ScalarInstruction& access) {
  const RegExp start = x.addressOf(access.place());
  if (!lanes.isVector() || access.base == Place::Base::Repeated) return start;
  return start + x.r15 * static_cast<int>(sizeOf(access.type));
}

bool isPlainLoad(const Lanes& lanes, const ScalarInstruction& load) {
  return load.type != DataType::Bool && load.base != Place::Base::Repeated && lanes.tail == 0;
}

Xbyak::Address constantOf(Generator& x, const ScalarInstruction& constant) {
  return x.constant(sizeOf(constant.type) == 4 ? (constant.bits & UINT32_MAX) * 0x100000001 : constant.bits);
}

void load(Generator& x, const Lanes& lanes, const ScalarInstruction& access, const RegExp& from, int to) {
  const bool isRepeated = access.base == Place::Base::Repeated;
  const bool isWide = sizeOf(access.type) == 8;
  if (access.type == DataType::Bool) return loadTruths(x, lanes, isRepeated, from, to);
  if (!lanes.isVector()) return isWide ? x.vmovsd(Xmm(to), x.ptr[from]) : x.vmovss(Xmm(to), x.ptr[from]);
  if (isRepeated) return isWide ? x.vbroadcastsd(Ymm(to), x.ptr[from]) : x.vbroadcastss(Ymm(to), x.ptr[from]);
  if (lanes.tail != 0) return loadTail(x, lanes.tail * lanes.bytes, from, to);
  x.vmovups(Ymm(to), x.ptr[from]);
}

void store(Generator& x, const Lanes& lanes, const ScalarInstruction& access, int from) {
  const RegExp to = addressOf(x, lanes, access);
  if (access.type == DataType::Bool) return storeTruths(x, lanes, from, to);
  if (lanes.tail != 0) return storeTail(x, lanes.tail * lanes.bytes, from, to);
  if (!lanes.isVector() && sizeOf(access.type) == 4) return x.vmovss(x.ptr[to], Xmm(from));
  save(x, lanes, from, to);
}

void save(Generator& x, const Lanes& lanes, int from, const RegExp& to) {
  lanes.isVector() ? x.vmovups(x.ptr[to], Ymm(from)) : x.vmovsd(x.ptr[to], Xmm(from));
}

void restore(Generator& x, const Lanes& lanes, const RegExp& from, int to) {
  lanes.isVector() ? x.vmovups(Ymm(to), x.ptr[from]) : x.vmovsd(Xmm(to), x.ptr[from]);
}

}  // namespace dodiff::detail::x86
