#include "x86/memory_moves.hpp"

namespace dodiff::detail::x86 {
namespace {

using Xbyak::RegExp;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int spare = 15;  // with AVX2

/// In memory a truth is a byte of 0 or 1.
void loadTruths(Generator& x, const Lanes& lanes, bool isRepeated, const RegExp& from, int to) {
  const Xmm bytes(to);
  const Xmm zero = lanes.spare();
  x.vpxor(zero, zero, zero);
  if (!lanes.isVector() || isRepeated) {
    x.vpbroadcastb(lanes.reg(to), x.ptr[from]);
    return x.vpsubb(lanes.reg(to), zero, lanes.reg(to));
  }
  if (lanes.tail != 0) {
    for (int i = 0; i < lanes.tail; ++i) x.vpinsrb(bytes, i == 0 ? Xmm(spare) : bytes, x.ptr[from + i], i);
  } else if (lanes.bytes == 4) {
    x.vmovq(bytes, x.ptr[from]);
  } else {
    x.vmovd(bytes, x.ptr[from]);
  }
  x.vpsubb(bytes, Xmm(spare), bytes);
  lanes.bytes == 4 ? x.vpmovsxbd(Ymm(to), bytes) : x.vpmovsxbq(Ymm(to), bytes);
}

void storeTruths(Generator& x, const Lanes& lanes, int from, const RegExp& to) {
  const Xmm bytes(spare);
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
  const Xmm rest(whole == 0 ? to : spare);
  if (whole != 0) x.vmovups(Xmm(to), x.ptr[from]);
  if (bytes == whole) return;
  bytes - whole == 4 ? x.vmovd(rest, x.ptr[from + whole]) : x.vmovq(rest, x.ptr[from + whole]);
  if (bytes - whole == 12) x.vpinsrd(rest, rest, x.ptr[from + whole + 8], 2);
  if (whole != 0) x.vinsertf128(Ymm(to), Ymm(to), rest, 1);
}

void storeTail(Generator& x, int bytes, int from, const RegExp& to) {
  const int whole = bytes / 16 * 16;
  const Xmm rest(whole == 0 ? from : spare);
  if (whole != 0) x.vmovups(x.ptr[to], Xmm(from));
  if (bytes == whole) return;
  if (whole != 0) x.vextractf128(rest, Ymm(from), 1);
  bytes - whole == 4 ? x.vmovd(x.ptr[to + whole], rest) : x.vmovq(x.ptr[to + whole], rest);
  if (bytes - whole == 12) x.vpextrd(x.ptr[to + whole + 8], rest, 2);
}

/// With AVX-512, a tail's lanes are masked.
Xmm loadTarget(const Generator& x, const Lanes& lanes, int to) {
  return lanes.tail == 0 ? lanes.reg(to) : lanes.reg(to) | x.k2 | x.T_z;
}

void loadTruthsByMask(Generator& x, const Lanes& lanes, bool isRepeated, const RegExp& from, int to) {
  const Xmm value = lanes.reg(to);
  const Xmm zero = lanes.spare();
  x.vpxord(zero, zero, zero);
  if (isRepeated) {
    x.vpbroadcastb(value, x.ptr[from]);
    return x.vpsubb(value, zero, value);
  }
  const Xmm target = loadTarget(x, lanes, to);
  lanes.bytes == 4 ? x.vpmovzxbd(target, x.ptr[from]) : x.vpmovzxbq(target, x.ptr[from]);
  lanes.bytes == 4 ? x.vpsubd(value, zero, value) : x.vpsubq(value, zero, value);
}

void storeByMask(Generator& x, const Lanes& lanes, DataType type, int from, const RegExp& to) {
  const Xbyak::Address target = lanes.tail == 0 ? x.ptr[to] : x.ptr[to] | x.k2;
  if (type != DataType::Bool)
    return lanes.bytes == 4 ? x.vmovups(target, lanes.reg(from)) : x.vmovupd(target, lanes.reg(from));
  x.vpabsb(lanes.spare(), lanes.reg(from));
  lanes.bytes == 4 ? x.vpmovdb(target, lanes.spare()) : x.vpmovqb(target, lanes.spare());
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

Xbyak::Address constantOf(Generator& x, const Lanes& lanes, const ScalarInstruction& constant) {
  return x.constant(sizeOf(constant.type) == 4 ? (constant.bits & UINT32_MAX) * 0x100000001 : constant.bits,
                    lanes.width);
}

void beginTail(Generator& x, const Lanes& lanes) {
  if (!lanes.isAvx512()) return;
  x.mov(x.eax, (1U << lanes.tail) - 1);
  x.kmovw(x.k2, x.eax);
}

void load(Generator& x, const Lanes& lanes, const ScalarInstruction& access, const RegExp& from, int to) {
  const bool isRepeated = access.base == Place::Base::Repeated;
  const bool isWide = sizeOf(access.type) == 8;
  if (access.type == DataType::Bool)
    return (lanes.isAvx512() ? loadTruthsByMask : loadTruths)(x, lanes, isRepeated, from, to);
  if (!lanes.isVector()) return isWide ? x.vmovsd(Xmm(to), x.ptr[from]) : x.vmovss(Xmm(to), x.ptr[from]);
  const Ymm whole(to, lanes.reg(to).getKind(), 8 * lanes.width);
  if (isRepeated) return isWide ? x.vbroadcastsd(whole, x.ptr[from]) : x.vbroadcastss(whole, x.ptr[from]);
  if (lanes.tail == 0) return x.vmovups(whole, x.ptr[from]);
  if (!lanes.isAvx512()) return loadTail(x, lanes.tail * lanes.bytes, from, to);
  isWide ? x.vmovupd(loadTarget(x, lanes, to), x.ptr[from])
         : x.vmovups(loadTarget(x, lanes, to), x.ptr[from]);
}

void store(Generator& x, const Lanes& lanes, const ScalarInstruction& access, int from, const RegExp& to) {
  if (lanes.isAvx512()) return storeByMask(x, lanes, access.type, from, to);
  if (access.type == DataType::Bool) return storeTruths(x, lanes, from, to);
  if (lanes.tail != 0) return storeTail(x, lanes.tail * lanes.bytes, from, to);
  if (!lanes.isVector() && sizeOf(access.type) == 4) return x.vmovss(x.ptr[to], Xmm(from));
  save(x, lanes, from, to);
}

void save(Generator& x, const Lanes& lanes, int from, const RegExp& to) {
  lanes.isVector() ? x.vmovups(x.ptr[to], lanes.reg(from)) : x.vmovsd(x.ptr[to], Xmm(from));
}

void restore(Generator& x, const Lanes& lanes, const RegExp& from, int to) {
  lanes.isVector() ? x.vmovups(lanes.reg(to), x.ptr[from]) : x.vmovsd(Xmm(to), x.ptr[from]);
}

}  // namespace dodiff::detail::x86
