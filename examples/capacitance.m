% The capacitance of a square plate, by the method of moments: octave-cli capacitance.m [PATCHES_ALONG_AN_EDGE]
words = argv ();
along = 90;
if (numel (words) > 0)
  along = str2double (words{1});
end

width = 1 / along;
[x, y] = meshgrid (((1:along) - 0.5) * width);
x = x(:);
y = y(:);

% The potential at each patch from a unit charge on each other one, and on itself.
influence = 1 ./ sqrt ((x - x') .^ 2 + (y - y') .^ 2);
influence(1:along^2 + 1:end) = 4 * log (1 + sqrt (2)) / width;
charges = influence \ ones (along^2, 1);

printf ("capacitance of a plate of one metre: %.4f pF\n", 111.265 * sum (charges));
printf ("charge at a corner over that at the centre: %.3f\n", max (charges) / min (charges));
