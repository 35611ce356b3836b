#include <absl/strings/str_replace.h>
#include <google/protobuf/text_format.h>

#include "trainer/legacy/translation.h"

namespace pt::legacy {
namespace {

// A line for each field of `message`, or for each element of one that is repeated.
void AppendFields(const google::protobuf::Message& message, const std::string& indent, std::string& text) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseUtf8StringEscaping(true);
  printer.SetUseShortRepeatedPrimitives(true);
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (indent.empty() && field->message_type() != nullptr) {
      text += field->name() + " {\n";
      AppendFields(reflection.GetMessage(message, field), "  ", text);
      text += "}\n";
      continue;
    }
    for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
      std::string value;
      printer.PrintFieldValueToString(message, field, field->is_repeated() ? i : -1, &value);
      text += indent + field->name() + (field->message_type() != nullptr ? " { " + value + "}\n" : ": " + value + "\n");
    }
  }
}

}  // namespace

std::string FormatTidily(const Translation& translation) {
  std::string text;
  for (const std::string& note : translation.notes)
    text += "# " + absl::StrReplaceAll(note, {{"\n", " "}, {"\r", " "}}) + "\n";
  AppendFields(translation.config, "", text);
  return text;
}

}  // namespace pt::legacy
