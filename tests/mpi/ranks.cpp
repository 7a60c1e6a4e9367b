#include "mpi/ranks.hpp"

#include <algorithm>
#include <sstream>

#include <mpi.h>

namespace dodiff::test {

std::vector<std::string> fromAll(const std::string& own) {
  std::vector<std::string> all(rankCount(), own);
  for (int root = 0; root < rankCount(); ++root) {
    int size = static_cast<int>(own.size());
    MPI_Bcast(&size, 1, MPI_INT, root, MPI_COMM_WORLD);
    all[root].resize(size);
    MPI_Bcast(all[root].data(), size, MPI_CHAR, root, MPI_COMM_WORLD);
  }
  return all;
}

bool isOfAll(const std::string& text) { return std::ranges::count(fromAll(text), text) == rankCount(); }

bool isOfAll(const Arrays& arrays) {
  std::ostringstream text;
  for (const auto& [name, array] : arrays) {
    text << name << std::hexfloat;
    for (const std::complex<double> value :
         array.castTo(DataType::Complex128).toVector<std::complex<double>>())
      text << value;
  }
  return isOfAll(text.str());
}

Report allRefuse(const std::function<void()>& action, const std::string& text) {
  const std::string message = errorOf(action);
  return {isOfAll(message) && !message.empty() && message.find(text) != std::string::npos, message};
}

}  // namespace dodiff::test
