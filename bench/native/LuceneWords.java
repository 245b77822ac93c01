import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;

/** Reads texts with a NUL between them. Prints a line for each: its words, each ended by a NUL. */
public final class LuceneWords {
  public static void main(String[] arguments) throws IOException {
    String texts = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
    StringBuilder out = new StringBuilder();
    try (Analyzer analyzer = new StandardAnalyzer()) { // with no stop words, since Lucene 8
      for (String text : texts.split("\0", -1)) {
        try (TokenStream words = analyzer.tokenStream("", text)) {
          CharTermAttribute word = words.addAttribute(CharTermAttribute.class);
          words.reset();
          while (words.incrementToken()) {
            out.append(word).append('\0');
          }
          words.end();
        }
        out.append('\n');
      }
    }
    System.out.write(out.toString().getBytes(StandardCharsets.UTF_8));
    System.out.flush();
  }
}
