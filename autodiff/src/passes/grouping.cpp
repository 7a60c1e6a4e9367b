// Greedy producer-consumer loop fusion. Instructions that pass over the same positions join one group, and
// what only the group reads is never stored:
//
//   a = x * w      one group: y = tanh(x * w + b), in one pass and with no array for a or s
//   s = a + b
//   y = tanh(s)
//
// Instructions are visited in order, and each draws the groups that it reads down to its own place. Groups
// never move up: that would make the forward pass store what the backward pass can compute in passing.

#include "passes/grouping.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

// These bound a program's registers, and the work of each attempt to join.
constexpr std::size_t mostMembers = 64;
constexpr std::size_t mostRowElements = 1 << 16;   // members times width
constexpr std::size_t mostReadElements = 1 << 17;  // reads, which may each keep a register, times its length
constexpr std::int64_t shortestRegister = 512;
constexpr std::size_t mostReaders = 64;
constexpr std::size_t mostBystanders = 8;

/// Whether it is work on a few numbers that cannot fail, though it is not fused.
bool isTiny(const Instruction& instruction) {
  if (const auto& tiles = instruction.kernel.tiles) return tiles->count == 1 && !tiles->canFail();
  const auto* step = workOf<ArrayStep>(instruction.kernel);
  return step != nullptr && std::holds_alternative<SumSpec>(*step) && std::get<SumSpec>(*step).isSmall();
}

class Grouper {
 public:
  Grouper(const Program& program, std::int64_t fewest)
      : program_(program),
        fewest_(fewest),
        makers_(program.values.size(), none),
        readers_(program.instructions.size()) {
    for (const Instruction& instruction : program.instructions) visit(instruction);
  }

  std::vector<Group> groups() && {
    std::erase_if(groups_, [](const Placed& group) { return group.members.empty(); });
    std::ranges::sort(groups_, {}, &Placed::place);
    std::vector<Group> groups;
    for (Placed& group : groups_) {
      std::ranges::sort(group.members);
      groups.push_back({std::move(group.members), group.count, group.width});
    }
    return groups;
  }

 private:
  struct Placed : Group {
    std::pair<std::size_t, std::size_t> place;  // an instruction's, and the order of those put just after it
    std::size_t reads;
  };

  struct Domain {
    std::int64_t count, width;
  };

  void visit(const Instruction& instruction) {
    const std::size_t index = groups_.size();
    const TileSpec* spec = instruction.kernel.tiles.get();
    const bool fusable = isFusable(instruction, fewest_);
    groups_.push_back({{{index}, fusable ? spec->count : 0, fusable ? spec->width : 0},
                       {index, 0},
                       instruction.inputs.size()});
    groupOf_.push_back(index);
    std::vector<std::size_t> sources;
    for (const ValueId id : instruction.inputs) {
      const std::size_t maker = makers_[program_.rootOf(id)];
      if (maker == none) continue;
      readers_[maker].push_back(index);
      sources.push_back(maker);
    }
    for (const ValueId id : instruction.outputs) makers_[id] = index;
    if (!fusable) return;
    std::ranges::sort(sources, std::greater(),
                      [&](std::size_t source) { return groups_[groupOf_[source]].place; });
    for (const std::size_t source : sources) tryToJoin(groupOf_[source], groupOf_[index]);
  }

  /// `late` is the group of the instruction being visited.
  void tryToJoin(std::size_t early, std::size_t late) {
    if (early == late) return;
    const std::optional<Domain> domain = jointDomain(groups_[early], groups_[late]);
    if (!domain || !readsInStep(groups_[late], early, *domain)) return;
    std::optional<std::vector<std::size_t>> bystanders = bystandersOf(early, late);
    if (!bystanders) return;
    const std::size_t now = groups_.size() - 1;
    std::ranges::sort(*bystanders, {}, [&](std::size_t group) { return groups_[group].place; });
    for (const std::size_t group : *bystanders) groups_[group].place = {now, ++moves_};

    if (groups_[early].members.size() > groups_[late].members.size()) std::swap(early, late);
    Placed& joint = groups_[late];
    for (const std::size_t member : std::exchange(groups_[early].members, {})) {
      joint.members.push_back(member);
      groupOf_[member] = late;
    }
    joint.reads += groups_[early].reads;
    joint.count = domain->count;
    joint.width = domain->width;
    joint.place = {now, 0};
  }

  static std::optional<Domain> jointDomain(const Placed& a, const Placed& b) {
    const auto& [small, large] =
        std::minmax(a, b, [](const Group& x, const Group& y) { return x.count < y.count; });
    const std::int64_t width = std::max(a.width, b.width);
    const bool fits = small.count == large.count ? a.width == b.width || std::min(a.width, b.width) == 0
                                                 : small.width == 0 && small.count * width == large.count;
    const std::size_t members = a.members.size() + b.members.size();
    if (small.count == 0 || !fits || members > mostMembers || members * width > mostRowElements ||
        (a.reads + b.reads) * std::max(width, shortestRegister) > mostReadElements)
      return std::nullopt;
    return Domain{large.count, width};
  }

  /// Whether all that `late` reads of `early` is made in the same tile.
  bool readsInStep(const Group& late, std::size_t early, const Domain& domain) const {
    for (const std::size_t member : late.members) {
      const Instruction& reader = program_.instructions[member];
      for (const TileSpec::Term& term : reader.kernel.tiles->terms) {
        const auto* read = std::get_if<TileSpec::Read>(&term.rule);
        if (read == nullptr) continue;
        const ValueId root = program_.rootOf(reader.inputs[read->input]);
        if (makers_[root] != none && groupOf_[makers_[root]] == early && !isInStep(read->walk, root, domain))
          return false;
      }
    }
    return true;
  }

  bool isInStep(const Walk& walk, ValueId value, const Domain& domain) const {
    const Instruction& maker = program_.instructions[makers_[value]];
    if (!maker.kernel.tiles->termStoredIn(std::ranges::find(maker.outputs, value) - maker.outputs.begin()))
      return false;
    const std::int64_t count = program_.values[value].type.shape.elementCount();
    return walk.count() == count ? walk.isStraight()
                                 : walk.count() == domain.count && count * domain.width == domain.count &&
                                       walk.dwells(domain.width);
  }

  /// The other groups that need `early`, which must move to just after `late`. Only a few smaller tile
  /// programs may, such as those that finish a loss; and none that `late` needs.
  std::optional<std::vector<std::size_t>> bystandersOf(std::size_t early, std::size_t late) const {
    std::vector<std::size_t> found = {early};
    const auto admit = [&](std::size_t group, std::size_t source) {
      if (group == late) return source == early;
      if (std::ranges::find(found, group) != found.end()) return true;
      found.push_back(group);
      const Placed& own = groups_[group];
      const bool isSmaller =
          own.count != 0 ? own.count < groups_[early].count : isTiny(program_.instructions[own.members[0]]);
      return isSmaller && found.size() <= mostBystanders;
    };
    for (std::size_t next = 0; next < found.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
      const std::size_t source = found[next];
      for (const std::size_t member : groups_[source].members) {
        const auto isAdmitted = [&](std::size_t reader) { return admit(groupOf_[reader], source); };
        if (readers_[member].size() > mostReaders || !std::ranges::all_of(readers_[member], isAdmitted))
          return std::nullopt;
      }
    }
    found.erase(found.begin());
    return found;
  }

  const Program& program_;
  std::int64_t fewest_;
  std::vector<std::size_t> makers_;                // by value
  std::vector<std::vector<std::size_t>> readers_;  // by instruction, among those visited
  std::vector<std::size_t> groupOf_;               // by instruction
  std::vector<Placed> groups_;                     // a count of 0 keeps one from fusing
  std::size_t moves_ = 0;
};

}  // namespace

/// A large transpose is quicker alone, in square blocks.
bool isFusable(const Instruction& instruction, std::int64_t fewest) {
  if (!instruction.kernel.tiles) return false;
  const TileSpec& spec = *instruction.kernel.tiles;
  const auto transposes = [&](const TileSpec::Term& term) {
    const auto* read = std::get_if<TileSpec::Read>(&term.rule);
    return read != nullptr && read->walk.stride() > 1 && !read->walk.runs.outer.empty();
  };
  return spec.count >= fewest && !spec.canFail() && spec.width <= longestFusedRow &&
         (spec.count <= longestFusedRow || spec.terms.size() > 1 || !transposes(spec.terms[0]));
}

std::vector<Group> groupInstructions(const Program& program, std::int64_t fewest) {
  return Grouper(program, fewest).groups();
}

}  // namespace dodiff::detail
