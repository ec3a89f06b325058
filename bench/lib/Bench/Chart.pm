package Bench::Chart;

# Speed relative to CACHE 1: a panel of bars for each line of one table, all on
# one scale.  The chart has a background of its own, so that it reads the same on
# a light page and on a dark one.

use strict;
use warnings;

use List::Util qw(max);
use POSIX      qw(ceil);

use Bench::Figure;

our $TABLE = 'Speed in bulk';

my %COLOURS = (
	stock => '#6e7781',
	cache1000 => '#9aa4af',
	ordered => '#009e73',
	seqlocal => '#0969da',
	snowflake => '#e69f00',
	floor => '#cdd5dd');
my @BARS = qw(stock cache1000 ordered seqlocal snowflake floor);

my ($TOP, $LEFT, $ACROSS) = (52, 98, 3);
my ($BAR, $LONGEST, $CAPTION) = (15, 185, 22);
my ($PANEL_WIDTH, $PANEL_HEIGHT) = (240, $CAPTION + @BARS * $BAR + 16);

sub _text
{
	my ($x, $y, $text, $attributes) = @_;

	return sprintf qq{<text x="%.1f" y="%.1f" %s>%s</text>\n}, $x, $y,
	  $attributes // q{}, $text;
}

sub _gains
{
	my ($line) = @_;
	my %gains = (stock => 1);

	for my $bar (@BARS)
	{
		my ($gain) = ($line->{cells}{ Bench::Figure::label($bar) } // q{}) =~ /([\d.]+)x/ or next;

		$gains{$bar} = $gain;
	}
	return \%gains;
}

sub _panel
{
	my ($index, $line, $scale) = @_;
	my $x = $LEFT + $index % $ACROSS * $PANEL_WIDTH;
	my $y = $TOP + int($index / $ACROSS) * $PANEL_HEIGHT;
	my $gains = _gains($line);
	my $svg = _text($x, $y + 14, $line->{title}, 'font-weight="bold"');

	$y += $CAPTION;
	for my $bar (@BARS)
	{
		my $baseline = $y + $BAR - 4;

		$svg .= _text($LEFT - 8, $baseline, Bench::Figure::label($bar),
			'text-anchor="end"')
		  if $x == $LEFT;
		if (my $gain = $gains->{$bar})
		{
			$svg .= sprintf
			  qq{<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>\n},
			  $x, $y, $gain * $scale, $BAR - 2, $COLOURS{$bar};
			$svg .= _text(
				$x + $gain * $scale + 5,
				$baseline,
				sprintf '%.*fx',
				$gain < 2 ? 2 : 1, $gain);
		}
		$y += $BAR;
	}
	return $svg;
}

# Takes lines of tables; see Bench::Report.
sub svg
{
	my @all = @_;
	my @lines = grep { $_->{table} eq $TABLE } @all;
	my $scale =
	  $LONGEST /
	  max(1, map { values %{ _gains($_) } } @lines);
	my $width = $LEFT + $ACROSS * $PANEL_WIDTH;
	my $height = $TOP + ceil(@lines / $ACROSS) * $PANEL_HEIGHT;
	my $title = 'Speed relative to a CACHE 1 sequence (longer is faster)';
	my $body = join q{},
	  _text($width / 2, 28, $title,
		'font-size="15" font-weight="bold" text-anchor="middle"'),
	  map { _panel($_, $lines[$_], $scale) } 0 .. $#lines;

	return <<~"SVG";
		<svg xmlns="http://www.w3.org/2000/svg" width="$width" height="$height" viewBox="0 0 $width $height" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
		<title>$title</title>
		<rect width="$width" height="$height" rx="8" fill="#f6f8fa"/>
		$body</svg>
		SVG
}

1;
