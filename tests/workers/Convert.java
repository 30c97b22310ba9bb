import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.ExtractField;
import org.apache.kafka.connect.transforms.Flatten;

/** Reads a message a line as a sink would, and writes the Struct that it gives. An entity is
    followed by the row that the manual's transforms make of it. */
void main() {
    JsonConverter wrapped = new JsonConverter(), plain = new JsonConverter();
    wrapped.configure(Map.of(), false);
    plain.configure(Map.of("schemas.enable", "false"), false);
    var extract = new ExtractField.Value<SinkRecord>();
    var flatten = new Flatten.Value<SinkRecord>();
    extract.configure(Map.of("field", "record"));
    flatten.configure(Map.of("delimiter", "_"));
    for (String line; (line = IO.readln()) != null; ) {
        var read = wrapped.toConnectData("topic", line.getBytes());
        var struct = (Struct) read.value();
        struct.validate();
        IO.println(new String(plain.fromConnectData("topic", read.schema(), struct)));
        if (read.schema().field("unfit") != null) {
            var record = new SinkRecord("topic", 0, Schema.STRING_SCHEMA, "", read.schema(), struct, 0);
            var row = flatten.apply(extract.apply(record));
            IO.println(new String(plain.fromConnectData("topic", row.valueSchema(), row.value())));
        }
    }
}
