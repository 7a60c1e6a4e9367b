// The static definitions of one source file. Equal ones are written once.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "autodiff/program/c_code.hpp"

namespace dodiff::detail {

struct CParameter {
  std::string type, name;
};

/// A static function. It takes only those of the parameters offered to it that its body mentions.
struct CFunction {
  /// The argument for a parameter, by its place among those offered.
  using Arguments = std::function<std::string(std::size_t)>;

  std::string call(const Arguments& arguments) const;

  /// A call that passes a failure on.
  std::string statement(const Arguments& arguments) const;

  std::string name;
  std::vector<std::size_t> taken;
  bool canFail;  // so it returns a status, and not void
};

class CFile {
 public:
  /// All that the file defines starts with this name, so that several files can be compiled as one.
  explicit CFile(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  /// Defines what has `before` and `after` around its name, and returns the name, such as "model_step3".
  std::string define(std::string_view kind, std::string_view before, std::string_view after,
                     std::string_view comment = {});

  CFunction defineFunction(std::string_view kind, const std::vector<CParameter>& offered,
                           std::string_view body);

  /// The text with the code's words filled in. The helpers that it names are defined.
  std::string expanded(std::string_view text, const CCode& code);

  /// Appends the definitions, each after those that it uses.
  void appendTo(std::string& source) const;

 private:
  struct Definition {
    const std::string* text;  // with an @ for the name
    std::string name, comment;
  };

  std::string word(std::string_view name, const CCode& code);
  std::string defineHelper(std::string_view name, const CCode& code);

  std::string name_;
  std::vector<Definition> definitions_;
  std::unordered_map<std::string, std::size_t> places_;  // by their texts
  std::map<std::string, int, std::less<>> counts_;       // by kind
};

/// Defines a constant array with these elements, and returns the expression for it.
std::string defineArray(CFile& file, const NDArray& array, std::string_view label);

/// The helpers that any CCode may name.
std::string_view sharedHelpers();

}  // namespace dodiff::detail
