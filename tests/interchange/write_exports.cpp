// write_exports FOLDER: exports the op table's cases, each with our results, for check_exports.py.

#include "export_table.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  const auto write = [&](const std::string& name, const Arrays& feeds, const SDVariables& outputs) {
    // test_export.cpp knows which are refused.
    if (!errorOf([&] { exportOnnx(outputs, folder / (name + ".onnx")); }).empty()) return;
    Arrays arrays = feeds;
    for (const SDVariable& output : outputs) arrays[output.name()] = output.eval(feeds);
    saveArrays(arrays, folder / (name + ".npz"));
  };
  forEachExport([&](const std::string& name, const Instance& instance, const SDVariables& outputs) {
    write(name, instance.feeds, outputs);
  });
  forEachExtremeExport(write);

  // A runtime must not compute the side of a cond that is not taken, whose indices are out of range.
  SameDiff sd;
  const SDVariable table = sd.var("table", NDArray::normal({1000, 2}, 1, 1));
  const SDVariable ids = sd.placeHolder("ids", DataType::Int64, {-1});
  const auto guarded = [&](bool computesIndices) {
    const auto read = [&] { return sum(sin(gather(table, computesIndices ? gather(ids, ids) : ids))); };
    return cond(reduceAll(ids < 1000), read, [&] { return sd.constant(NDArray::scalar(0.0F)); });
  };
  const SDVariable first = guarded(false);
  const SDVariable loss = first + guarded(true) + sum(table);
  write("guarded_gather", {{"ids", NDArray::of<std::int64_t>({2}, {5, 5000})}},
        {grad(loss, table).rename("output0")});
}
