// Weights as Hugging Face publishes them.

#include "support/files.hpp"
#include "support/peak_memory.hpp"
#include "support/support.hpp"

namespace {

namespace fs = std::filesystem;

/// Arrays of one byte, each with its name's first letter as its value.
std::string fileOf(const std::vector<std::string>& names, const std::string& metadata = "",
                   const std::string& lastType = "U8") {
  std::string header = R"({"__metadata__":{)" + metadata + '}';
  std::string bytes;
  for (const std::string& name : names) {
    header += ",\"" + name + R"(":{"dtype":")" + (&name == &names.back() ? lastType : "U8") +
              R"(","shape":[],"data_offsets":[)" + std::to_string(bytes.size()) + ',' +
              std::to_string(bytes.size() + 1) + "]}";
    bytes += name[0];
  }
  return safetensors(header + '}', bytes);
}

/// The letters that states of these names get.
std::string loaded(const fs::path& path, const std::vector<std::string>& names,
                   const WeightsOptions& options = {}) {
  SameDiff sd;
  for (const std::string& name : names) sd.state(name, NDArray::zeros({}, DataType::UInt8));
  loadWeights(sd, path, options);
  std::string letters;
  for (const std::string& name : names)
    letters += static_cast<char>(sd.getVariable(name).getArr().item<std::uint8_t>());
  return letters;
}

}  // namespace

TEST_CASE("an index is read with its shards, also as a download cache links them") {
  const Folder folder;
  const std::string index =
      R"({"metadata": {"total_size": 3}, "weight_map": {"a": "1", "b": "2", "c": "2"}})";
  folder.write("1", fileOf({"a", "b"}));
  folder.write("2", fileOf({"b", "c"}, R"("head":"a")"));
  const fs::path path = folder.write("model.safetensors.index.json", index);
  CHECK(loaded(path, {"a", "b", "c", "head"}) == "abca");
  CHECK(loadArrays(path, {{"c"}}).at("c").item<std::uint8_t>() == 'c');

  const Folder snapshot;
  for (const char* name : {"1", "2", "model.safetensors.index.json"})
    fs::create_symlink(folder / name, snapshot / name);
  CHECK(loaded(snapshot / "model.safetensors.index.json", {"a", "b", "c"}) == "abc");
}

TEST_CASE("an index that lies, or points out of its folder, is refused") {
  const Folder folder;
  const Folder outside;
  folder.write("1", fileOf({"a"}));
  fs::create_symlink(outside.write("2", fileOf({"a"})), folder / "link");
  const auto refused = [&](const std::string& shard, const std::string& name, const std::string& cause) {
    const fs::path path =
        folder.write("index.json", R"({"weight_map": {")" + name + "\": \"" + shard + "\"}}");
    return refuses([&] { loadArrays(path); }, cause);
  };
  for (const fs::path& shard : {outside / "2", fs::relative(outside / "2", folder / ""), fs::path("link")})
    CHECK(refused(shard, "a", "outside the model's folder"));
  CHECK(refused("1", "b", R"(its shard "1" lacks the array "b")"));
  CHECK(refused("3", "a", R"(its shard "3": it cannot be opened)"));
  CHECK(refused("index.json", "a", "it is not a .npy"));
  CHECK(refuses([&] { loadArrays(folder.write("config.json", "{}")); }, R"(has no "weight_map")"));
}

TEST_CASE("a tied weight loads under either of its names, or both") {
  const Folder folder;
  const fs::path path =
      folder.write("model.safetensors", fileOf({"embed"}, R"("format":"pt","head":"embed")"));
  CHECK(loaded(path, {"embed", "head"}) == "ee");
  CHECK(loaded(path, {"embed"}) == "e");
  CHECK(loaded(path, {"head"}) == "e");
  CHECK(loadArrays(path, {{"head"}}).at("head").item<std::uint8_t>() == 'e');
  const Arrays all = loadArrays(folder.write("other", fileOf({"a.w", "y"}, R"("b.w":"a.w","label":"y")")));
  CHECK(all.size() == 3);
  CHECK(all.at("b.w").item<std::uint8_t>() == 'a');
  CHECK(loadArray(path).item<std::uint8_t>() == 'e');
}

TEST_CASE("an array of a type that dodiff lacks matters only to a weight of its name") {
  const Folder folder;
  const fs::path path = folder.write("model.safetensors", fileOf({"a", "scale"}, "", "F8_E4M3"));
  CHECK(loaded(path, {"a"}, {.allowExtra = true}) == "a");
  CHECK(refuses([&] { loaded(path, {"a"}); }, R"(extra: "scale")"));
  CHECK(refuses([&] { loaded(path, {"a", "scale"}); }, R"(array "scale": its type is "F8_E4M3")"));
}

TEST_CASE("no weight is set from a file whose last array is damaged") {
  const Folder folder;
  const fs::path path = folder / GENERATE("weights.npz", "model");
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::ones({4}));
  sd.state("b", NDArray::of<std::uint8_t>({4}, {'m', 'a', 'r', 'k'}));
  path.has_extension() ? saveArrays(getWeights(sd), path) : save(sd, path);
  folder.write(path.filename(), replaced(contentOf(path), "mark", "dark"));
  a.setArray(NDArray::zeros({4}));
  CHECK(refuses([&] { loadWeights(sd, path); }, "damaged"));
  CHECK(equal(a.getArr(), NDArray::zeros({4})));
}

TEST_CASE("loading weights takes little memory beside the graph's own") {
  const Folder folder;
  const fs::path path = folder / GENERATE("weights.safetensors", "weights.npz", "model");
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  constexpr std::int64_t count = 16 << 20;
  SameDiff source;
  source.var("w", NDArray::ones({count}));
  path.has_extension() ? saveArrays(getWeights(source), path) : save(source, path);
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::zeros({count}, type));

  CHECK(riseOfMemoryIn([&] { loadWeights(sd, path); }) < count);  // a quarter of the file
  CHECK(sum(w).eval().toDouble() == count);
}
