// Reflection over config messages.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <string_view>

namespace pt {

namespace pb = google::protobuf;

// "model" and "layers" give "model.layers"; with an index, "model.layers[3]".
std::string FieldPath(const std::string& parent, const pb::FieldDescriptor& field, int index = -1);

// Throws a UserError that starts with `place` if there is no such field.
const pb::FieldDescriptor& FieldNamed(const pb::Descriptor& type, const std::string& name, std::string_view place);

// Visits `message`, which lies at `path`, and then each message that is set under it.
void ForEachMessage(pb::Message& message, const std::string& path,
                    const std::function<void(pb::Message&, const std::string& path)>& visit);

// Whether the field holds a path, several paths or globs, or a list of names. The schemas follow these conventions.
bool IsPathField(const pb::FieldDescriptor& field);
bool IsGlobField(const pb::FieldDescriptor& field);
bool IsNameListField(const pb::FieldDescriptor& field);

// `text` as a string literal of the text format.
std::string TextLiteral(std::string_view text);

}  // namespace pt
