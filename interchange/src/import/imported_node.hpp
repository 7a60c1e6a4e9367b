// A node as the built-in mappings see it.
#pragma once

#include "dodiff/dodiff.hpp"
#include "dodiff/interchange/op_mapping.hpp"

#include "graph_data.hpp"
#include "import/known_values.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {

class Importer;

class ImportedNode final : public ForeignNode {
 public:
  /// An input that is left out is an empty handle.
  ImportedNode(Importer& importer, const NodeData& data, SDVariables inputs);

  SameDiff& sameDiff() const override;
  int version() const override { return data_.version; }
  int inputCount() const override { return static_cast<int>(inputs_.size()); }
  int outputCount() const override { return static_cast<int>(data_.outputs.size()); }
  bool hasInput(int index) const override {
    return index >= 0 && index < inputCount() && !inputs_[index].empty();
  }
  SDVariable input(int index) const override;
  NDArray constantInput(int index) const override;
  bool has(const std::string& attribute) const override { return data_.attributes.contains(attribute); }
  std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {}) const override;
  double number(const std::string& name, std::optional<double> fallback = {}) const override;
  std::string text(const std::string& name, std::optional<std::string> fallback = {}) const override;
  NDArray array(const std::string& name) const override;
  Integers integers(const std::string& name) const override;
  std::vector<double> numbers(const std::string& name) const override;
  Names texts(const std::string& name) const override;

  SDVariable operator[](int index) const { return input(index); }
  /// An empty handle if it is left out.
  SDVariable optional(int index) const { return hasInput(index) ? input(index) : SDVariable(); }
  SDVariables inputsFrom(int first) const;
  /// An input that says how the operator works, such as a bound, and so is not trained.
  SDVariable setting(int index) const;
  /// An input as a state, if it is a stored array outside any body.
  SDVariable runningStatistic(int index) const;
  /// The elements of an input that decides a shape.
  Sizes sizes(int index) const;
  /// The same for an input of one element.
  Size size(int index) const;
  Integers constantIntegers(int index) const;
  std::int64_t constantInteger(int index) const;
  /// What was an attribute in early versions, and is an input in later ones. Empty if it is neither.
  Integers integersFrom(const std::string& attribute, int index) const;
  /// The value of a variable of one element, if it happens to be known.
  std::optional<double> knownNumber(In x) const;
  /// The same for an input, as a size.
  std::optional<Size> knownSize(int index) const;

  int axis(const std::string& name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(const std::string& name, bool fallback = false) const;
  /// The attribute's text, which must be among `choices`. The first is the default.
  std::string_view choice(const std::string& name, std::initializer_list<std::string_view> choices) const;
  bool wantsOutput(int index) const { return index < outputCount() && !data_.outputs[index].empty(); }

  const GraphData& body(const std::string& name) const;
  /// Imports a body, and returns its outputs.
  SDVariables call(const std::string& name, const SDVariables& arguments) const;

  /// Throws if the mapping has passed over an input.
  void requireAllRead() const;

 private:
  template <class T>
  T attribute(const std::string& name, const std::optional<T>& fallback, std::string_view kind) const;
  Known known(int index) const;

  Importer& importer_;
  const NodeData& data_;
  SDVariables inputs_;
  mutable std::vector<bool> read_;
};

}  // namespace dodiff::detail::interchange
