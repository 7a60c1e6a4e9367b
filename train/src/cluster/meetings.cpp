#include "train/meetings.hpp"

#include "linalg/array/array_access.hpp"

namespace dodiff {

int Cluster::rank() const { return ranks_ ? ranks_->rank() : 0; }
int Cluster::size() const { return ranks_ ? ranks_->size() : 1; }

namespace detail {
namespace {

/// What comes before an array's sizes, its name and its elements. All ranks have the same kind of processor.
struct ArrayHeading {
  std::size_t nameLength, dataType, rank;
};

std::string packed(const Arrays& arrays) {
  std::string bytes;
  const auto put = [&](std::size_t count, const void* from) {
    bytes += std::string_view(static_cast<const char*>(from), count);
  };
  for (const auto& [name, array] : arrays) {
    const std::vector<std::int64_t> sizes = array.shape().toVector();
    const ArrayHeading heading{name.size(), static_cast<std::size_t>(array.dataType()), sizes.size()};
    put(sizeof heading, &heading);
    put(std::span(sizes).size_bytes(), sizes.data());
    put(name.size(), name.data());
    put(byteCount(array), rawData(array));
  }
  return bytes;
}

Arrays unpacked(std::string_view bytes) {
  const auto take = [&](std::size_t count, void* to) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(to), count));
  };
  Arrays arrays;
  while (!bytes.empty()) {
    ArrayHeading heading{};
    take(sizeof heading, &heading);
    std::vector<std::int64_t> sizes(heading.rank);
    take(std::span(sizes).size_bytes(), sizes.data());
    std::string name(heading.nameLength, '\0');
    take(name.size(), name.data());
    const NDArray& array = arrays[name] = allocateArray(sizes, static_cast<DataType>(heading.dataType));
    take(byteCount(array), writableData(array));
  }
  return arrays;
}

void tellingOthers(Ranks& ranks, const std::function<void()>& body) {
  try {
    body();
  } catch (const SharedFailure&) {
    throw;
  } catch (const std::exception& error) {
    ranks.fail(error.what());
  } catch (...) {
    ranks.fail("something was thrown that is no std::exception");
  }
}

}  // namespace

std::vector<Arrays> gatherArrays(Ranks& ranks, const Meeting& meeting, const Arrays& own) {
  std::vector<Arrays> all;
  for (const std::string& bytes : ranks.gather(meeting, packed(own))) all.push_back(unpacked(bytes));
  return all;
}

void together(const Cluster& cluster, const std::function<void()>& body) {
  Ranks* ranks = Ranks::of(cluster);
  if (ranks == nullptr) return body();
  try {
    tellingOthers(*ranks, body);
  } catch (const SharedFailure& failure) {
    throw Error(failure.what());
  }
}

}  // namespace detail
}  // namespace dodiff
