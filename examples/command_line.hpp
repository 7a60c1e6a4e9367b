// What the longer examples share: options such as `--epochs 3`, and errors as one line.
#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include <dodiff/dodiff.hpp>

/// By name, without the dashes.
struct Options : std::map<std::string, std::string> {
  using map::map;

  std::int64_t number(const std::string& name) const {
    const std::string& text = at(name);
    std::int64_t value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ptr != text.data() + text.size() ||
        value < 1)
      throw dodiff::Error("--" + name + " takes a positive whole number, not \"" + text + '"');
    return value;
  }
};

/// `options` has the defaults. Returns the program's exit status.
inline int runWith(int argc, char** argv, Options options, const std::function<void(const Options&)>& run) {
  std::string usage = "usage: " + std::filesystem::path(argv[0]).filename().string();
  for (const auto& [name, value] : options)
    usage += " [--" + name + ' ' + (value.empty() ? "FILE" : value) + ']';
  for (int i = 1; i < argc; i += 2) {
    const std::string flag = argv[i];
    if (i + 1 == argc || !flag.starts_with("--") || !options.contains(flag.substr(2))) {
      std::cerr << usage << '\n';
      return 2;
    }
    options[flag.substr(2)] = argv[i + 1];
  }
  try {
    run(options);
    return 0;
  } catch (const dodiff::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
