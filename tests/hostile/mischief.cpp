#include "hostile/mischief.hpp"

#include <algorithm>
#include <climits>
#include <set>

namespace dodiff::test {
namespace {

template <class T, class Draw>
std::vector<T> listOf(std::size_t length, const Draw& draw) {
  std::vector<T> list;
  while (list.size() < length) list.push_back(draw());
  return list;
}

bool isSmall(const Shape& shape) {
  double count = 1;
  for (const std::int64_t size : shape)
    count *= static_cast<double>(size == -1 ? 3 : std::max<std::int64_t>(size, 1));
  return count <= 5000;
}

}  // namespace

bool isQuick(const SDVariable& variable) {
  std::set<const DifferentialFunction*> seen;
  for (SDVariables left = {variable}; !left.empty();) {
    const SDVariable each = left.back();
    left.pop_back();
    if (!isSmall(each.shape())) return false;
    if (each.creator() == nullptr || !seen.insert(each.creator()).second) continue;
    if (!std::ranges::all_of(each.creator()->outputVariables(), isSmall, &SDVariable::shape)) return false;
    // An open size would hide what a large attribute makes of it.
    const auto isLarge = [](std::int64_t x) { return x > 5000 || x < -5000; };
    for (const auto& [name, value] : each.creator()->attributes()) {
      const auto* one = std::get_if<std::int64_t>(&value);
      const auto* list = std::get_if<std::vector<std::int64_t>>(&value);
      const bool hides = each.shape().elementCount() == -1 || name == "length" || name == "maxIterations";
      if (hides &&
          ((one != nullptr && isLarge(*one)) || (list != nullptr && std::ranges::any_of(*list, isLarge))))
        return false;
    }
    std::ranges::copy(each.creator()->args(), std::back_inserter(left));
  }
  return true;
}

Mischief::Mischief(std::uint64_t seed) : engine_(seed) {
  for (int i = 0; i < 12; ++i) {
    const NDArray value = array();
    std::vector<std::int64_t> open = value.shape().toVector();
    for (std::int64_t& size : open) size = chance(30) ? -1 : size;
    const std::string name = "leaf" + std::to_string(i);
    if (i % 3 == 0) sd.placeHolder(name, value.dataType(), open);
    if (i % 3 == 1) sd.constant(name, value);
    if (i % 3 == 2) value.dataType() >= DataType::Float32 ? sd.var(name, value) : sd.state(name, value);
    if (i % 2 == 0) strangers_.push_back(other.constant(value));
  }
  strangers_.emplace_back();
  strangers_.push_back(SameDiff().var("gone", NDArray::scalar(1.0F)));
  takeStock();
}

int Mischief::axis() {
  return chance(4) ? oneOf<int>({INT_MIN, INT_MAX, 32, -33}) : oneOf<int>({0, 0, 0, 1, 1, -1, -1, -2, 2, 3});
}

int Mischief::smallCount() {
  return chance(6) ? oneOf<int>({INT_MIN, INT_MAX, -1, 0}) : oneOf<int>({1, 1, 2, 3});
}

std::int64_t Mischief::size() {
  if (chance(6))
    return oneOf<std::int64_t>({INT64_MIN, INT64_MAX, INT64_MAX / 2 + 1, 1LL << 56, 1LL << 45, -2});
  return oneOf<std::int64_t>({-1, 0, 1, 1, 2, 2, 3, 3, 4, 6});
}

double Mischief::number() {
  return chance(20) ? oneOf<double>({notANumber, infinity, -infinity, 1e300, -1, 1e-320})
                    : oneOf<double>({0, 0.5, 1, 2});
}

Axes Mischief::axes() {
  return listOf<int>(below(4), [&] { return axis(); });
}

std::vector<int> Mischief::counts() {
  return listOf<int>(chance(70) ? 1 : below(5), [&] { return smallCount(); });
}

std::vector<std::int64_t> Mischief::sizes() {
  return listOf<std::int64_t>(chance(2) ? 33 : below(5), [&] { return size(); });
}

std::vector<PadWidth> Mischief::pads() {
  return listOf<PadWidth>(flag() ? 0 : below(4), [&] { return PadWidth{size(), size()}; });
}

DataType Mischief::type() { return flag() ? DataType::Float32 : choice<DataType>(9); }

std::string Mischief::name() {
  if (chance(85)) return "name" + std::to_string(below(200));
  return oneOf<std::string>({"", "/", "leaf0", "leaf2", "dodiff/runs", "dodiff/training", "a\"\n\xFF", "{}"});
}

NDArray Mischief::filled(const Shape& shape, DataType dataType) {
  NDArray values = NDArray::zeros(shape, DataType::Float64);
  const bool isWild = chance(15);
  for (double& value : values.values<double>()) value = isWild ? number() : static_cast<double>(below(3));
  return values.castTo(dataType);
}

NDArray Mischief::array() {
  const auto side = [&] { return chance(5) ? 0 : oneOf<std::int64_t>({1, 2, 2, 2, 3, 3}); };
  const auto dataType = chance(60) ? DataType::Float32 : static_cast<DataType>(below(9));
  return filled(listOf<std::int64_t>(below(5), side), dataType);
}

Attribute Mischief::attribute() {
  return oneOf<Attribute>({flag(), size(), std::int64_t{axis()}, number(), name(), sizes()});
}

SDVariable Mischief::variable() { return oneOf(chance(4) ? strangers_ : stock_); }

SDVariable Mischief::beside(const SDVariable& like) {
  if (chance(25) || !errorOf([&] { like.shape(); }).empty()) return variable();
  if (chance(30)) return like;
  SDVariables alike = stock_;
  std::erase_if(alike, [&](const SDVariable& each) { return each.dataType() != like.dataType(); });
  return alike.empty() ? variable() : oneOf(alike);
}

SDVariables Mischief::variables() {
  const SDVariable first = variable();
  return listOf<SDVariable>(below(4), [&] { return beside(first); });
}

Arrays Mischief::feeds() {
  Arrays arrays;
  const auto usual = oneOf<std::int64_t>({0, 1, 2, 2, 2, 3});
  for (const SDVariable& input : sd.variables(VariableType::PlaceHolder)) {
    if (!isQuick(input) || chance(1)) continue;
    std::vector<std::int64_t> shape = input.shape().toVector();
    std::ranges::replace(shape, -1, chance(85) ? usual : 3);
    arrays[input.name()] = chance(1) ? array() : filled(shape, input.dataType());
  }
  return arrays;
}

void Mischief::takeStock() {
  const SDVariables all = sd.variables();
  for (; seen_ < all.size(); ++seen_) {
    if (isQuick(all[seen_])) stock_.push_back(all[seen_]);
  }
}

}  // namespace dodiff::test
