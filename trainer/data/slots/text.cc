#include <clocale>
#include <cwctype>

#include "trainer/base/random.h"
#include "trainer/data/slots/slot_parser.h"
#include "trainer/data/slots/utf8.h"

namespace pt {
namespace {

// Unicode's character classes, whatever locale the user runs in.
locale_t UnicodeLocale() {
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kLocale == nullptr) throw Error("text slots need the locale C.UTF-8, which this system lacks.");
  return kLocale;
}

class TextParser : public SlotParser {
 public:
  explicit TextParser(const SlotSetup& setup)
      : config_(setup.spec.config->text()), columns_(setup.columns), locale_(UnicodeLocale()) {
    for (char32_t c = 0; c < ascii_.size(); ++c) {
      std::array<char, 8> written = {};
      if (WriteSeparated(c, written.data()) == &written[1]) ascii_[c] = written[0];
    }
  }

  void Parse(RowWriter& row) const override {
    row.keys.clear();
    row.weights.clear();
    row.text.Clear();
    for (const int column : columns_) SeparateWords(row.Cell(column), row.text);
    const size_t most = config_.max_length() > 0 ? config_.max_length() : kNotFound;
    for (std::string_view rest = Trim(row.text.view()); !rest.empty() && row.keys.size() < most;) {
      row.keys.push_back(row.NamedKey(TakeWord(rest)));
    }
    const size_t words = row.keys.size();
    CheckListLength(words);
    if (config_.end_token()) row.keys.push_back(row.NamedKey(end_token_.view()));
    AddWordNgrams(row.keys);
    if (config_.max_char_ngram() > 0) {
      std::string_view rest = row.text.view();
      for (size_t i = 0; i < words; ++i) AddCharacterNgrams(TakeWord(rest), row.keys);
    }
    row.WriteIds();
  }

 private:
  bool IsSpace(char32_t c) const {
    constexpr char32_t kNoBreakSpace = 0xA0;
    return c < 0x80 ? IsBlank(static_cast<char>(c)) : c == kNoBreakSpace || iswspace_l(c, locale_) != 0;
  }

  char* WriteSeparated(char32_t c, char* end) const {
    if (IsSpace(c)) return WriteCharacter(' ', end);
    const bool alone = config_.split_characters() || (config_.split_punctuation() && iswpunct_l(c, locale_) != 0);
    if (alone) *end++ = ' ';
    end = WriteCharacter(config_.lowercase() ? towlower_l(c, locale_) : c, end);
    if (alone) *end++ = ' ';
    return end;
  }

  // Appends the cell with its case settled and ASCII spaces around each word.
  void SeparateWords(std::string_view cell, Bytes& out) const {
    char* start = out.Room(3 * cell.size() + 1);
    char* end = start;
    for (std::string_view rest = cell; !rest.empty();) {
      const char32_t c = TakeCharacter(rest);
      if (c < ascii_.size() && ascii_[c] != 0) {
        *end++ = ascii_[c];
      } else if (c != kNotACharacter) {
        end = WriteSeparated(c, end);
      } else {
        throw BadValue("byte {} of the text is not UTF-8. Convert the file with iconv.", cell.size() - rest.size());
      }
    }
    *end++ = ' ';
    out.Resize(out.size() + (end - start));
  }

  // Buckets are spread over all 64 bits again, so that none is the key of a word that is a number.
  Key Fold(Key ngram) const {
    return config_.hash_buckets() > 0 ? RandomBits(0, Below(ngram, config_.hash_buckets())) : ngram;
  }

  void AddWordNgrams(std::vector<Key>& keys) const {
    const size_t words = keys.size();
    for (size_t first = 0; first < words; ++first) {
      Key ngram = keys[first];
      for (size_t next = first + 1; next < std::min(words, first + config_.word_ngrams()); ++next) {
        ngram = RandomBits(ngram, keys[next]);
        keys.push_back(Fold(ngram));
      }
      CheckListLength(keys.size());
    }
  }

  void AddCharacterNgrams(std::string_view word, std::vector<Key>& keys) const {
    thread_local std::string marked;
    marked.assign("<").append(word).append(">");
    for (size_t first = 0; first < marked.size(); ++first) {
      if (ContinuesCharacter(marked[first])) continue;
      std::string_view rest = std::string_view(marked).substr(first);
      for (size_t n = 1; n <= config_.max_char_ngram() && !rest.empty(); ++n) {
        TakeCharacter(rest);
        const bool is_mark = n == 1 && (first == 0 || rest.empty());
        // Mixed once more, so that the n-gram "her" is not the word "her".
        if (n >= config_.min_char_ngram() && !is_mark) keys.push_back(Fold(Mix(Hash({&marked[first], rest.data()}))));
      }
      CheckListLength(keys.size());
    }
  }

  const proto::Slot::Text& config_;
  std::vector<int> columns_;
  locale_t locale_;
  // What each character is written as, if that is one byte.
  std::array<char, 128> ascii_ = {};
  Bytes end_token_{"</s>"};
};

}  // namespace

std::unique_ptr<SlotParser> MakeTextParser(const SlotSetup& setup) { return std::make_unique<TextParser>(setup); }

}  // namespace pt
