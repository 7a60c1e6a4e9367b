// GPT-2's byte-pair encoding, from the file merges.txt that comes with its weights.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include <dodiff/dodiff.hpp>

/// The first 256 tokens are the bytes, those that print first. Each line of the file then joins two tokens
/// into the next one.
class Tokens {
 public:
  explicit Tokens(const std::filesystem::path& merges) {
    std::map<std::string, int> bySpelling;  // the file has a letter for each byte, in UTF-8
    for (const bool printing : {true, false}) {
      for (int byte = 0, other = 256; byte < 256; ++byte) {
        if (printing != ((byte > 32 && byte < 127) || (byte > 160 && byte != 173))) continue;
        const int letter = printing ? byte : other++;
        const std::string spelling = letter < 128
                                         ? std::string(1, char(letter))
                                         : std::string{char(192 + letter / 64), char(128 + letter % 64)};
        ofByte_[char(byte)] = bySpelling[spelling] = static_cast<int>(texts_.size());
        texts_.emplace_back(1, char(byte));
      }
    }
    std::ifstream file(merges);
    std::string left, right;
    if (!std::getline(file, left) || !left.starts_with("#version"))
      throw dodiff::Error('"' + merges.string() + "\" is missing, or is no list of merges");
    while (file >> left >> right) {
      if (!bySpelling.contains(left) || !bySpelling.contains(right))
        throw dodiff::Error('"' + merges.string() + "\" joins a token that it has not made");
      const std::pair pair(bySpelling[left], bySpelling[right]);
      joined_[pair] = bySpelling[left + right] = static_cast<int>(texts_.size());
      texts_.push_back(texts_[pair.first] + texts_[pair.second]);
    }
  }

  /// Any byte past ASCII counts as a letter, where GPT-2 asks Unicode. So such text may be cut otherwise.
  std::vector<int> encode(std::string_view text) const {
    std::vector<int> all;
    while (!text.empty()) {
      std::vector<int> word;
      for (const char byte : text.substr(0, wordLength(text))) word.push_back(ofByte_.at(byte));
      text.remove_prefix(word.size());
      while (joinBest(word)) {
      }
      all.insert(all.end(), word.begin(), word.end());
    }
    return all;
  }

  std::string decode(std::size_t token) const {
    return token < texts_.size() ? texts_[token] : "<|endoftext|>";
  }

 private:
  /// A word is an ending such as 's, or a run of letters, of digits or of other signs with perhaps a space
  /// before it, or else white space, but for the last before a word.
  static std::size_t wordLength(std::string_view text) {
    for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(ending)) return ending.size();
    }
    const auto kindAt = [&](std::size_t i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      return std::isspace(byte) != 0                 ? ' '
             : std::isdigit(byte) != 0               ? '0'
             : byte > 127 || std::isalpha(byte) != 0 ? 'a'
                                                     : '.';
    };
    const std::size_t first = text[0] == ' ' && text.size() > 1 && kindAt(1) != ' ' ? 1 : 0;
    std::size_t end = first + 1;
    while (end < text.size() && kindAt(end) == kindAt(first)) ++end;
    return kindAt(first) == ' ' && end > 1 && end < text.size() ? end - 1 : end;
  }

  /// Joins the neighbours that the file joins first, if any.
  bool joinBest(std::vector<int>& word) const {
    std::pair<int, std::size_t> best(static_cast<int>(texts_.size()), 0);
    for (std::size_t i = 1; i < word.size(); ++i) {
      if (const auto found = joined_.find({word[i - 1], word[i]}); found != joined_.end())
        best = std::min(best, {found->second, i});
    }
    if (best.second == 0) return false;
    word[best.second - 1] = best.first;
    word.erase(word.begin() + static_cast<std::ptrdiff_t>(best.second));
    return true;
  }

  std::vector<std::string> texts_;
  std::map<char, int> ofByte_;
  std::map<std::pair<int, int>, int> joined_;
};
