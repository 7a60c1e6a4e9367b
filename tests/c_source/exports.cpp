#include "exports.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

#include <dlfcn.h>

namespace dodiff::test {
namespace {

/// Memory that is all junk, which reads as NaN, and has more of it on both sides.
class Guarded {
 public:
  explicit Guarded(std::size_t bytes) : memory_(bytes + 2 * guard, junk) {}

  void* data() { return memory_.data() + guard; }

  bool isIntact() const {
    return std::count(memory_.begin(), memory_.begin() + guard, junk) == guard &&
           std::count(memory_.end() - guard, memory_.end(), junk) == guard;
  }

 private:
  static constexpr std::ptrdiff_t guard = 64;
  static constexpr unsigned char junk = 0xFF;

  std::vector<unsigned char> memory_;
};

template <class... Ts>
std::span<std::byte> bytesAs(NDArray& array) {
  std::span<std::byte> bytes;
  ((array.dataType() == dataTypeOf<Ts>() ? bytes = std::as_writable_bytes(array.values<Ts>()) : bytes), ...);
  return bytes;
}

std::span<std::byte> bytesOf(NDArray& array) {
  return bytesAs<bool, std::int8_t, std::uint8_t, std::int32_t, std::int64_t, float, double>(array);
}

}  // namespace

Report succeeds(const Folder& folder, const std::string& command) {
  const std::string whole = "cd '" + (folder / "").string() + "' && (" + command + ") >printed 2>&1";
  const bool passed = std::system(whole.c_str()) == 0;
  return {passed, command + '\n' + contentOf(folder / "printed").substr(0, 6000)};
}

std::size_t Exports::add(SameDiff& sd, const PlanSpec& spec) {
  exportC(sd, spec, folder / ("model" + std::to_string(models_.size()) + ".c"));
  Plan plan = sd.compile(spec);
  plan.run();
  std::vector<NDArray> outputs;
  for (int i = 0; i < std::ssize(spec.outputs); ++i) outputs.push_back(plan.output(i).dup());
  return addWritten(spec.feeds, outputs);
}

std::size_t Exports::addWritten(const Arrays& feeds, const std::vector<NDArray>& outputs) {
  models_.push_back({feeds, outputs});
  return models_.size() - 1;
}

void Exports::compile(const std::string& flags) {
  constexpr std::size_t perUnit = 50;  // few calls of the compiler, each of which takes little memory
  std::vector<std::ostringstream> units((models_.size() + perUnit - 1) / perUnit);
  for (std::size_t i = 0; i < models_.size(); ++i) {
    std::ostream& unit = units[i / perUnit];
    unit << "#include \"model" << i << ".c\"\n"
         << "const size_t bytes" << i << " = MODEL" << i << "_WORKSPACE_BYTES;\n"
         << "int call" << i << "(void** p) { return model" << i << "(p[0]";
    for (std::size_t place = 1; place <= models_[i].feeds.size() + models_[i].outputs.size(); ++place)
      unit << ", p[" << place << ']';
    unit << "); }\n";
  }
  for (std::size_t i = 0; i < units.size(); ++i)
    folder.write("unit" + std::to_string(i) + ".c", units[i].str());
  REQUIRE(succeeds(folder, "echo unit*.c | xargs -n 1 -P 2 " + strictC + flags + " -fPIC -c && " + strictC +
                               "-shared -Wl,--no-undefined unit*.o -o all.so -lm"));
  void* library = dlopen((folder / "all.so").c_str(), RTLD_NOW);
  REQUIRE(library != nullptr);
  library_ = {library, dlclose};
}

Exports::Outcome Exports::run(std::size_t number, const Arrays& feeds) const {
  const auto symbol = [&](const std::string& name) {
    return dlsym(library_.get(), (name + std::to_string(number)).c_str());
  };
  std::vector<Guarded> memory;
  for (const auto& [name, usual] : models_[number].feeds) {
    NDArray feed = (feeds.contains(name) ? feeds.at(name) : usual).dup();
    std::ranges::copy(bytesOf(feed),
                      static_cast<std::byte*>(memory.emplace_back(bytesOf(feed).size()).data()));
  }
  Outcome outcome{};
  for (const NDArray& like : planned(number))
    memory.emplace_back(bytesOf(outcome.outputs.emplace_back(like.dup())).size());
  memory.emplace_back(*static_cast<const std::size_t*>(symbol("bytes")));

  std::vector<void*> pointers;
  for (Guarded& each : memory) pointers.push_back(each.data());
  outcome.status = reinterpret_cast<int (*)(void**)>(symbol("call"))(pointers.data());
  CHECK(std::ranges::all_of(memory, &Guarded::isIntact));
  for (std::size_t i = 0; i < outcome.outputs.size() && outcome.status == 0; ++i) {
    const std::span<std::byte> bytes = bytesOf(outcome.outputs[i]);
    std::copy_n(static_cast<const std::byte*>(pointers[models_[number].feeds.size() + i]), bytes.size(),
                bytes.begin());
  }
  return outcome;
}

void Exports::checkAgainstPlan(std::size_t number) const {
  const auto [status, outputs] = run(number);
  CHECK(status == 0);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    CAPTURE(number, i, outputs[i].dataType(), outputs[i].shape());
    CHECK(roughly(outputs[i], planned(number)[i]));
  }
}

}  // namespace dodiff::test
