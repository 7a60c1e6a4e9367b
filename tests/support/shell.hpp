#pragma once

#include <sys/wait.h>

#include "support/files.hpp"
#include "support/support.hpp"

namespace dodiff::test {

/// Runs a program in a folder of its own.
struct Shell {
  explicit Shell(std::string path) : program(std::move(path)) {}

  /// Returns the exit status.
  int operator()(const std::string& arguments) {
    const std::string command =
        "cd '" + (folder / "").string() + "' && '" + program + "' " + arguments + " >out 2>err";
    const int status = std::system(command.c_str());
    out = contentOf(folder / "out");
    err = contentOf(folder / "err");
    UNSCOPED_INFO(arguments << '\n' << out << err);
    return WEXITSTATUS(status);
  }

  bool printed(const std::string& text) const { return out.find(text) != std::string::npos; }
  bool refuses(const std::string& arguments, const std::string& cause) {
    return (*this)(arguments) == 1 && out.empty() && err.find(cause) != std::string::npos;
  }

  std::string program;
  Folder folder;
  std::string out, err;
};

}  // namespace dodiff::test
