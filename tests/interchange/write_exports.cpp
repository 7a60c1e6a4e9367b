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
}
