// A tile program as one nest of loops, with each term in a variable.
//
// A function of a row needs all of that row first. So each row is made in stages, of a loop each, and a term
// that a later stage reads waits in a row of scratch memory. x * x / sum(x * x, -1) has two:
//
//   for each row:
//     for each column: t1 = x * x, kept in row1
//     t2 = the sum of row1
//     for each column: out = row1 / t2

#include <algorithm>

#include "c_source/c_formulas.hpp"
#include "c_source/c_steps.hpp"
#include "c_source/c_tile_loops.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

class CTileWriter {
 public:
  CTileWriter(const TileSpec& spec, const CStep& step)
      : spec_(spec),
        step_(step),
        width_(spec.width == 0 ? spec.count : spec.width),
        loops_(spec.count, width_),
        stages_(spec.terms.size()),
        isKept_(spec.terms.size()),
        isDeclared_(spec.terms.size()) {
    for (std::size_t i = 0; i < spec.terms.size(); ++i) {
      schedule(i);
      if (const auto* read = ruleOf<TileSpec::Read>(i)) loops_.fit(read->walk, spec.terms[i].perRow);
    }
    for (const TileSpec::Write& write : spec.writes) loops_.fit(walkOf(write), spec.terms[write.term].perRow);
  }

  CCode code() && {
    CCode code{spec_.terms.front().type, {}};
    const int last = std::ranges::max(stages_);
    text_ = loops_.rows().open();
    for (int stage = 0; stage <= last; ++stage) {
      writeRowTerms(stage);
      writeColumnTerms(stage);
    }
    code.text = text_ + loops_.rows().close();

    for (std::size_t i = 0; i < spec_.terms.size(); ++i) {
      if (isKept_[i]) code.scratch.push_back({rowOf(i), cTypeOf(spec_.terms[i].type), width_});
    }
    code.inPlace.resize(step_.outputs.size());
    for (const TileSpec::Write& write : spec_.writes) {
      if (const auto* total = std::get_if<TileSpec::Total>(&write.rule)) addTotal(write, *total, code);
      if (stages_[write.term] == last) code.inPlace[write.output] = overwritableBy(write);
    }
    return code;
  }

 private:
  template <class Rule>
  const Rule* ruleOf(std::size_t term) const {
    return std::get_if<Rule>(&spec_.terms[term].rule);
  }

  static std::string rowOf(std::size_t term) { return fmt::format("row{}", term); }

  /// Whether a term's rows lie in an input as they are.
  bool isWhole(std::size_t term) const {
    const auto* read = ruleOf<TileSpec::Read>(term);
    return read != nullptr && read->walk.isContiguous();
  }

  void schedule(std::size_t index) {
    const TileSpec::Term& term = spec_.terms[index];
    for (const std::size_t operand : term.operands)
      stages_[index] = std::max(stages_[index], stages_[operand]);
    if (ruleOf<TileSpec::MapRows>(index) != nullptr) {
      ++stages_[index];
      isKept_[index] = !term.perRow;
      if (!isWhole(term.operands[0])) isKept_[term.operands[0]] = true;
    }
    for (const std::size_t operand : term.operands) {
      if (stages_[operand] < stages_[index] && !spec_.terms[operand].perRow &&
          ruleOf<TileSpec::Map>(operand) != nullptr)
        isKept_[operand] = true;
    }
  }

  /// Through the output, or else through the totals.
  Walk walkOf(const TileSpec::Write& write) const {
    const std::int64_t count = spec_.terms[write.term].perRow ? spec_.count / width_ : spec_.count;
    if (const auto* total = std::get_if<TileSpec::Total>(&write.rule))
      return {{count / total->columns, total->columns}, {0, {0, 1}}};
    const auto* scatter = std::get_if<TileSpec::Scatter>(&write.rule);
    return scatter != nullptr ? scatter->walk : Walk::straight(count);
  }

  /// The variable that holds a term. It is declared now, unless it is in scope.
  std::string valueOf(std::size_t index, int stage) {
    const TileSpec::Term& term = spec_.terms[index];
    if (ruleOf<TileSpec::Spread>(index) != nullptr) return valueOf(term.operands[0], stage);
    const std::string name = fmt::format("t{}", index);
    if (isDeclared_[index]) return name;
    isDeclared_[index] = true;

    const auto* map = ruleOf<TileSpec::Map>(index);
    if (const auto* read = ruleOf<TileSpec::Read>(index)) {
      text_ += fmt::format("const {} {} = in{}[{}];\n", cTypeOf(term.type), name, read->input,
                           loops_.placeOf(read->walk, term.perRow));
    } else if (map != nullptr && stages_[index] == stage) {
      std::vector<COperand> operands;
      for (const std::size_t operand : term.operands)
        operands.push_back({valueOf(operand, stage), spec_.terms[operand].type});
      text_ += cStatementsOf(step_.file, map->code.formula(), operands, name);
    } else {
      text_ +=
          fmt::format("const {} {} = {}[{}];\n", cTypeOf(term.type), name, rowOf(index), loops_.column());
    }
    return name;
  }

  void callRowFunction(std::size_t index, RowFunction function) {
    const TileSpec::Term& term = spec_.terms[index];
    const std::size_t operand = term.operands[0];
    std::string row = rowOf(operand);
    if (isWhole(operand)) {
      const TileSpec::Read& read = *ruleOf<TileSpec::Read>(operand);
      row = fmt::format("in{} + {}", read.input, loops_.rows().offset(1, read.walk.offset));
    }
    text_ += rowStatement(step_.file, function, term.type, row, width_,
                          term.perRow ? fmt::format("t{}", index) : rowOf(index));
    isDeclared_[index] = term.perRow;
  }

  /// The statements that store a stage's results. What they store is declared meanwhile, so all the stage's
  /// loads come before them.
  std::string storesOf(int stage, bool perRow) {
    std::string stores;
    for (const TileSpec::Write& write : spec_.writes) {
      if (stages_[write.term] != stage || spec_.terms[write.term].perRow != perRow) continue;
      const bool adds = std::holds_alternative<TileSpec::Total>(write.rule);
      stores +=
          fmt::format("{}{}[{}] {} {};\n", adds ? "totals" : "out", write.output,
                      loops_.placeOf(walkOf(write), perRow), adds ? "+=" : "=", valueOf(write.term, stage));
    }
    return stores;
  }

  void writeRowTerms(int stage) {
    for (std::size_t i = 0; i < spec_.terms.size(); ++i) {
      if (stages_[i] != stage) continue;
      if (const auto* rule = ruleOf<TileSpec::MapRows>(i)) {
        callRowFunction(i, rule->function);
      } else if (spec_.terms[i].perRow) {
        valueOf(i, stage);
      }
    }
    text_ += storesOf(stage, true);
  }

  void writeColumnTerms(int stage) {
    const std::size_t before = text_.size();
    text_ += loops_.columns().open();
    std::string stores = storesOf(stage, false);
    for (std::size_t i = 0; i < spec_.terms.size(); ++i) {
      if (isKept_[i] && stages_[i] == stage && ruleOf<TileSpec::MapRows>(i) == nullptr)
        stores += fmt::format("{}[{}] = {};\n", rowOf(i), loops_.column(), valueOf(i, stage));
    }
    text_ += stores + loops_.columns().close();
    if (stores.empty()) text_.resize(before);
    for (std::size_t i = 0; i < spec_.terms.size(); ++i)
      isDeclared_[i] = isDeclared_[i] && spec_.terms[i].perRow;
  }

  void addTotal(const TileSpec::Write& write, const TileSpec::Total& total, CCode& code) const {
    const std::string each = fmt::format("for (ptrdiff_t i = 0; i < {}; ++i)", total.columns);
    code.scratch.push_back({fmt::format("totals{}", write.output), "double", total.columns});
    code.text = fmt::format("{0} totals{1}[i] = 0;\n{2}{0} out{1}[i] = ({3})(totals{1}[i] / {4});\n", each,
                            write.output, code.text, cTypeOf(spec_.terms[write.term].type),
                            cLiteral(DataType::Float64, &total.divisor));
  }

  /// For a write of the last stage: the inputs that are read only where it writes.
  ArgSet overwritableBy(const TileSpec::Write& write) const {
    const TileSpec::Term& stored = spec_.terms[write.term];
    if (stored.perRow || !std::holds_alternative<TileSpec::Store>(write.rule)) return {};
    ArgSet inputs;
    for (std::size_t i = 0; i < step_.inputs.size(); ++i) {
      if (step_.inputs[i].dataType == stored.type) inputs.add(i);
    }
    for (std::size_t i = 0; i < spec_.terms.size(); ++i) {
      const auto* read = ruleOf<TileSpec::Read>(i);
      if (read != nullptr && (spec_.terms[i].perRow || !read->walk.isStraight())) inputs.remove(read->input);
    }
    return inputs;
  }

  const TileSpec& spec_;
  const CStep& step_;
  std::int64_t width_;
  CTileLoops loops_;
  std::vector<int> stages_;  // these three are by term
  std::vector<bool> isKept_, isDeclared_;
  std::string text_;
};

}  // namespace

CCode cCodeOf(const TileSpec& tiles, const CStep& step) { return CTileWriter(tiles, step).code(); }

}  // namespace dodiff::detail
