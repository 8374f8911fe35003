;;; Edits and copies files in demo.sbx, and runs a command there.  -*- lexical-binding: t -*-
;; emacs -Q --batch -l tramp.el METHOD SSH_CONFIG LARGE_FILE

(require 'tramp)

(let* ((method (pop command-line-args-left))
       (config (pop command-line-args-left))
       (large (pop command-line-args-left))
       (home (format "/%s:demo.sbx:~/" method)))
  (dolist (key '(tramp-login-args tramp-copy-args))
    (when-let ((args (assq key (assoc method tramp-methods))))
      (push (list "-F" config) (cadr args))))
  (with-current-buffer (find-file-noselect (concat home "note"))
    (goto-char (point-max))
    (insert "from Emacs\n")
    (save-buffer))
  (copy-file large (concat home "large"))
  (copy-file (concat home "large") (concat large ".back"))
  (with-temp-buffer
    (let* ((default-directory home)
           (status (process-file "sh" nil t nil "-c" "echo $SANDBOX_NAME; exit 42")))
      (princ (format "%s%d\n" (buffer-string) status)))))
