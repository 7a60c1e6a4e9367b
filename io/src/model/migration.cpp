// Release 0.1 spelled a batch norm as below, where each statistic is where(flag, track(...), state), and any
// operand may first be checked for its shape and given more axes:
//
//   (x - mean) * (rsqrt(variance + epsilon) * gain) + bias

#include "model/migration.hpp"

#include <map>
#include <vector>

#include "autodiff/fingerprint.hpp"
#include "json.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Place = std::int64_t;
using Places = std::vector<Place>;

constexpr Place nowhere = -1;

bool isOldTrack(const Json& line) { return line.value("op", "") == "track" && line.at("args").size() == 3; }

class OldGraph {
 public:
  explicit OldGraph(std::string_view text) : header_(parseJson(takeUntil(text, "\n"))) {
    for (Place place = 0; !text.empty();) {
      const Json& line = lines_[place] = parseJson(takeUntil(text, "\n"));
      place += std::max<Place>(1, std::ssize(line.value("names", Json::array())));
    }
  }

  std::string migrated() {
    for (const auto& [place, line] : lines_) {
      noteBatchNorm(place);
      if (is(place, "add")) noteBatchNorm(argument(place, 0), aligned(argument(place, 1)));
    }
    const Place flag = header_.contains("training") ? integerIn(header_["training"]) : nowhere;
    for (const auto& [place, line] : lines_) {
      if (isOldTrack(line)) addGate(place, flag);
      if (moved_.contains(place)) continue;
      moved_[place] = next_;
      for (std::size_t i = 1; i < line.value("names", Json::array()).size(); ++i)
        moved_[place + Place(i)] = ++next_;
      ++next_;
      order_.emplace_back(place, line);
    }

    for (const char* key : {"losses", "outputs", "runs"}) renumber(header_, key);
    header_["training"] = moved_.at(flag);
    std::string text = jsonText(header_) + '\n';
    for (auto& [place, line] : order_) {
      if (place != nowhere) renumberLine(place, line, flag);
      text += jsonText(line) + '\n';
    }
    return text;
  }

 private:
  bool is(Place place, std::string_view op) const {
    const auto found = lines_.find(place);
    return found != lines_.end() && found->second.value("op", "") == op;
  }

  /// Always an earlier place, so that no walk goes round in a damaged file.
  Place argument(Place place, std::size_t index) const {
    const Place found = integerIn(lines_.at(place).at("args").at(index));
    return found < place ? found : nowhere;
  }

  Place aligned(Place place) const {
    while (is(place, "expand_dims") || is(place, "require_shape")) place = argument(place, 0);
    return place;
  }

  /// The track whose value a statistic chooses in training.
  Place trackOf(Place statistic) const {
    return is(statistic, "where") && is(argument(statistic, 1), "track") ? argument(statistic, 1) : nowhere;
  }

  void noteBatchNorm(Place product, Place bias = nowhere) {
    if (!is(product, "multiply") || !is(argument(product, 0), "subtract")) return;
    const Place centred = argument(product, 0);
    const Place scale = argument(product, 1);
    const Place root = is(scale, "multiply") ? argument(scale, 0) : scale;
    if (!is(root, "rsqrt") || !is(argument(root, 0), "add")) return;
    const Place gain = root == scale ? nowhere : aligned(argument(scale, 1));
    for (const Place statistic : {aligned(argument(centred, 1)), aligned(argument(argument(root, 0), 0))}) {
      const Place track = trackOf(statistic);
      if (track == nowhere) return;
      trackOfChoice_[statistic] = track;
      Places& deciding = deciding_[track] = {argument(centred, 0)};
      if (gain != nowhere && gain < track) deciding.push_back(gain);
      if (bias < track && lines_.contains(bias) && lines_.at(bias).contains("leaf")) deciding.push_back(bias);
    }
  }

  void addGate(Place track, Place flag) {
    if (!moved_.contains(flag)) {
      moved_[flag] = next_++;
      const Json fresh = {{"leaf", "constant"},
                          {"name", "dodiff/training"},
                          {"type", "Bool"},
                          {"shape", Json::array()},
                          {"number", 0}};
      order_.emplace_back(nowhere, lines_.contains(flag) ? lines_.at(flag) : fresh);
    }
    Places arguments = {moved_.at(flag)};
    for (const Place each : deciding_.contains(track) ? deciding_.at(track) : Places{argument(track, 0)})
      arguments.push_back(now(each));
    const std::string name = lines_.at(track).at("names").at(0).get<std::string>() + "/gate";
    order_.emplace_back(nowhere,
                        Json{{"op", "training_gate"}, {"args", arguments}, {"names", Json::array({name})}});
    gates_[track] = next_++;
  }

  Place now(Place place) const {
    const auto found = moved_.find(place);
    if (found == moved_.end()) fail("no variable has the place {}", place);
    return found->second;
  }

  void renumber(Json& object, const std::string& key) const {
    if (!object.contains(key)) return;
    for (Json& place : object[key]) place = now(integerIn(place));  // a single number is its own range
  }

  /// A statistic's choice takes the gate in place of the flag, and so do the choices in its gradients.
  void renumberLine(Place place, Json& line, Place flag) const {
    const bool isTrack = isOldTrack(line);
    const bool followsFlag = is(place, "where") && argument(place, 0) == flag;
    Place forward = place;
    while (followsFlag && lines_.contains(forward) && lines_.at(forward).value("origin", forward) < forward)
      forward = integerIn(lines_.at(forward)["origin"]);

    renumber(line, "args");
    renumber(line, "origin");
    if (line.contains("op") && line.contains("attributes") && line["attributes"].contains("parameters")) {
      for (const auto& attribute : line["attributes"].items()) {
        if (listsVariables(attribute.key())) renumber(line["attributes"], attribute.key());
      }
    }
    if (isTrack) line["args"].push_back(gates_.at(place));
    if (followsFlag && trackOfChoice_.contains(forward) && gates_.contains(trackOfChoice_.at(forward)))
      line["args"][0] = gates_.at(trackOfChoice_.at(forward));
  }

  Json header_;
  std::map<Place, Json> lines_;       // by the place of their first variable
  std::map<Place, Places> deciding_;  // by track: x, the gain and the bias
  std::map<Place, Place> trackOfChoice_;
  std::map<Place, Place> moved_, gates_;       // new places, by old place and by track
  std::vector<std::pair<Place, Json>> order_;  // the new lines, with their old places
  Place next_ = 0;
};

}  // namespace

std::optional<std::string> withTrainingGates(std::string_view graph) {
  for (std::string_view lines = graph; !lines.empty();) {
    const std::string_view line = takeUntil(lines, "\n");
    if (line.find("\"track\"") != std::string_view::npos && isOldTrack(parseJson(line)))
      return OldGraph(graph).migrated();
  }
  return std::nullopt;
}

}  // namespace dodiff::detail
