import java.io.File;
import java.io.FileInputStream;
import java.util.Set;
import org.codehaus.mojo.animal_sniffer.SignatureChecker;
import org.codehaus.mojo.animal_sniffer.logging.PrintWriterLogger;

/**
 * Usage: CheckApiLevel SIGNATURE CLASSES. Fails if a class uses anything that the oldest supported
 * Android lacks.
 */
final class CheckApiLevel {
  public static void main(String[] arguments) throws Exception {
    SignatureChecker checker =
        new SignatureChecker(
            new FileInputStream(arguments[0]),
            Set.of("org.pytorch.*", "org.penlight.*"),
            new PrintWriterLogger(System.err));
    checker.setSourcePath(java.util.List.of());
    checker.process(new File(arguments[1]));
    System.exit(checker.isSignatureBroken() ? 1 : 0);
  }
}
