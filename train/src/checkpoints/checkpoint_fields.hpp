#pragma once

#include <string>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

#include "io/saved_model.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

/// Of an array's type, shape and bytes.
inline std::int64_t checksumOf(const NDArray& array) { return crcOf({{"", array}}); }

/// The arrays that a checkpoint has beside those of its graph. Asking for one that it lacks is an Error.
class Fields {
 public:
  Fields() = default;

  /// Those of a file.
  explicit Fields(const Arrays& all) : arrays_(under(all, prefix)) {}

  void addTo(Arrays& all) const {
    for (const auto& [name, array] : arrays_) all[prefix + name] = array;
  }

  bool empty() const { return arrays_.empty(); }
  bool has(const std::string& name) const { return arrays_.contains(name); }

  /// Those whose names start so, by the rest of their names.
  Arrays group(const std::string& start) const { return under(arrays_, start); }

  void set(const std::string& name, const NDArray& array) { arrays_[name] = array; }
  void set(const std::string& name, std::int64_t number) { set(name, NDArray::scalar(number)); }

  template <class T>
  void set(const std::string& name, const std::vector<T>& list) {
    set(name, NDArray::of({list.size()}, list));
  }

  /// As bytes, with a 0 after each text.
  void set(const std::string& name, const std::vector<std::string>& texts) {
    std::vector<std::uint8_t> bytes;
    for (const std::string& text : texts)
      bytes.insert(bytes.end(), text.c_str(), text.c_str() + text.size() + 1);
    set(name, bytes);
  }

  /// A size of -1 stands for any.
  template <class T>
  std::vector<T> list(const std::string& name, const Shape& shape) const {
    const auto found = arrays_.find(name);
    if (found == arrays_.end() || !mayEqual(found->second.shape(), shape) ||
        found->second.dataType() != dataTypeOf<T>())
      fail("it has no {} {} named \"{}\"", dataTypeOf<T>(), shape, name);
    return found->second.toVector<T>();
  }

  std::int64_t number(const std::string& name) const { return list<std::int64_t>(name, {}).front(); }

  std::int64_t count(const std::string& name) const {
    const std::int64_t value = number(name);
    if (value < 0 || value > INT64_MAX / 8) fail("it is damaged: its {} is {}", name, value);
    return value;
  }

  std::vector<std::string> texts(const std::string& name) const {
    std::vector<std::string> all(1);
    for (const std::uint8_t byte : list<std::uint8_t>(name, {-1})) {
      if (byte == 0) {
        all.emplace_back();
      } else {
        all.back() += static_cast<char>(byte);
      }
    }
    all.pop_back();
    return all;
  }

 private:
  static constexpr const char* prefix = "dodiff/checkpoint/";

  static Arrays under(const Arrays& arrays, const std::string& start) {
    Arrays found;
    for (const auto& [name, array] : arrays) {
      if (name.starts_with(start)) found.emplace(name.substr(start.size()), array);
    }
    return found;
  }

  Arrays arrays_;
};

}  // namespace dodiff::detail
