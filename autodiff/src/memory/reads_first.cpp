// Kahn's topological sort, with two kinds of edge. An instruction needs those that make its inputs. An edit
// would also like to follow the readers of its input, and gives that up when nothing else can run.

#include "memory/reads_first.hpp"

#include <set>

#include "memory/edits.hpp"

namespace dodiff::detail {
namespace {

class Sorter {
 public:
  explicit Sorter(const Program& program) : tasks_(program.instructions.size()) {
    std::vector<std::size_t> makers(program.values.size(), none);
    std::vector<std::size_t> editors(program.values.size(), none);  // the last, if there are several
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      const Instruction& instruction = program.instructions[i];
      for (const ValueId id : instruction.outputs) makers[id] = i;
      for (const Edit& edit : editsOf(instruction))
        editors[program.rootOf(instruction.inputs[edit.input])] = i;
    }
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      for (const ValueId id : program.instructions[i].inputs) {
        if (const std::size_t maker = makers[program.rootOf(id)]; maker != none) {
          tasks_[maker].readers.push_back(i);
          ++tasks_[i].needs;
        }
        if (const std::size_t editor = editors[program.rootOf(id)]; editor != none && editor != i) {
          tasks_[i].editors.push_back(editor);
          ++tasks_[editor].wishes;
        }
      }
    }
  }

  std::vector<std::size_t> order() {
    for (std::size_t i = 0; i < tasks_.size(); ++i) offer(i);
    std::vector<std::size_t> order;
    while (!ready_.empty()) {
      const Task& task = tasks_[order.emplace_back(ready_.extract(ready_.begin()).value().second)];
      for (const std::size_t editor : task.editors) {
        if (--tasks_[editor].wishes == 0 && ready_.erase({true, editor}) != 0) offer(editor);
      }
      for (const std::size_t reader : task.readers) {
        --tasks_[reader].needs;
        offer(reader);
      }
    }
    return order;
  }

 private:
  struct Task {
    std::vector<std::size_t> readers, editors;  // that wait for it
    std::size_t needs = 0, wishes = 0;
  };

  void offer(std::size_t index) {
    if (tasks_[index].needs == 0) ready_.emplace(tasks_[index].wishes != 0, index);
  }

  std::vector<Task> tasks_;
  std::set<std::pair<bool, std::size_t>> ready_;  // those that would rather wait come last
};

}  // namespace

void putReadsFirst(Program& program) {
  std::vector<Instruction> sorted;
  sorted.reserve(program.instructions.size());
  for (const std::size_t index : Sorter(program).order())
    sorted.push_back(std::move(program.instructions[index]));
  program.instructions = std::move(sorted);
}

}  // namespace dodiff::detail
