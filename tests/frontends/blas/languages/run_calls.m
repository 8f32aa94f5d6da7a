% Runs each line of calls.txt. See test_languages.py.
randn ("state", 1);
n = 150;
A = randn (n); B = randn (n); X = randn (2 * n, n); y = randn (2 * n, 1);
Z = A + 1i * B; shift = 4 * sqrt (n) * eye (n);
K = A + A'; S = K + shift; P = B + B' + shift; H = Z + Z' + 2 * shift; U = triu (A) + shift;

for call = strsplit (fileread ("calls.txt"), "\n")
  file = fopen (getenv ("MOCK_RANGES"), "a");
  fputs (file, "next\n");
  fclose (file);
  % The number of results chooses what a function computes.
  results = regexp (call{1}, '^\[(.*?)\] =', "tokens", "once");
  if (isempty (results))
    results = {eval(call{1})};
  else
    eval ([call{1} "; results = {" results{1} "};"]);
  end
  printf ("%.12e\n", sum (cellfun (@(each) full (sum (abs (each(:)))), results)));
end
