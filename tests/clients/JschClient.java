import com.jcraft.jsch.ChannelExec;
import com.jcraft.jsch.ChannelSftp;
import com.jcraft.jsch.ConfigRepository;
import com.jcraft.jsch.JSch;
import com.jcraft.jsch.OpenSSHConfig;
import com.jcraft.jsch.Proxy;
import com.jcraft.jsch.Session;
import com.jcraft.jsch.SocketFactory;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;

/**
 * Sends a file to demo.sbx by sftp, fetches it, and runs a command whose output and status become
 * this program's. Arguments: SSH_CONFIG KNOWN_HOSTS LOCAL_FILE REMOTE_FILE COMMAND
 */
public class JschClient {
    private static final String HOST = "demo.sbx";

    /** JSch parses ProxyCommand, and leaves it to the application to run it. */
    private static class CommandProxy implements Proxy {
        private final String command;
        private Process process;

        CommandProxy(String command) {
            this.command = command;
        }

        public void connect(SocketFactory factory, String host, int port, int timeout)
                throws IOException {
            process = new ProcessBuilder("sh", "-c", command.replace("%h", host))
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
        }

        public InputStream getInputStream() {
            return process.getInputStream();
        }

        public OutputStream getOutputStream() {
            return process.getOutputStream();
        }

        public Socket getSocket() {
            return null;
        }

        public void close() {
            process.destroy();
        }
    }

    public static void main(String[] args) throws Exception {
        ConfigRepository config = OpenSSHConfig.parseFile(args[0]);
        JSch jsch = new JSch();
        jsch.setConfigRepository(config);
        jsch.setKnownHosts(args[1]);
        Session session = jsch.getSession(HOST);
        session.setHostKeyRepository(jsch.getHostKeyRepository());
        session.setProxy(new CommandProxy(config.getConfig(HOST).getValue("ProxyCommand")));
        session.connect();

        ChannelSftp sftp = (ChannelSftp) session.openChannel("sftp");
        sftp.connect();
        sftp.put(args[2], args[3]);
        sftp.get(args[3], args[2] + ".back");

        ChannelExec exec = (ChannelExec) session.openChannel("exec");
        exec.setCommand(args[4]);
        InputStream output = exec.getInputStream();
        exec.connect();
        output.transferTo(System.out);
        while (!exec.isClosed()) {
            Thread.sleep(5);
        }
        System.out.flush();
        session.disconnect();
        System.exit(exec.getExitStatus());
    }
}
